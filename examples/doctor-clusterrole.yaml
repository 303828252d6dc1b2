# What `kubecarry doctor` needs to read a live cluster. Grant it with:
#
#   kubectl apply -f doctor-clusterrole.yaml
#   kubectl create clusterrolebinding kubecarry-doctor --clusterrole=kubecarry-doctor --user=NAME
#
# Secrets are left out, because the right to list them is the right to read them. A quota on Secrets, or on another
# kind that is not here, is reported as not checked.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubecarry-doctor
rules:
- apiGroups: [""]
  resources:
  - configmaps # only counted, for quotas
  - events
  - namespaces
  - nodes
  - persistentvolumeclaims
  - pods
  - replicationcontrollers
  - resourcequotas
  - services
  verbs: [list]
- apiGroups: [apps]
  resources: [daemonsets, deployments, replicasets, statefulsets]
  verbs: [list]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
- nonResourceURLs: [/metrics]
  verbs: [get]
