# What an operator needs for `kubecarry cluster`. Grant it with:
#
#   kubectl apply -f cluster-rbac.yaml
#   kubectl create clusterrolebinding kubecarry-operator --clusterrole=kubecarry-operator --user=NAME
#   kubectl -n kube-system create rolebinding kubecarry-operator --role=kubecarry-operator --user=NAME
#
# Whoever may make pods in kube-system is root on every node. Treat these roles as you treat cluster-admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubecarry-operator
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get, list]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
# The canary's trial makes a namespace, and a Deployment in it.
- {apiGroups: [""], resources: [namespaces], verbs: [list, create, delete]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
- {apiGroups: [apps], resources: [deployments], verbs: [create]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
# A policy makes the canary lead.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [get, create, delete]
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [get, create, delete]}
# The agents get this, and nobody can give what they lack.
- {nonResourceURLs: [/metrics, /readyz], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubecarry-operator
  namespace: kube-system
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [kubecarry-rollout], verbs: [get, update, delete]}
- {apiGroups: [""], resources: [pods], verbs: [get, create, delete]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [create, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kubecarry-rollout], verbs: [update, delete]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, create, delete]}
