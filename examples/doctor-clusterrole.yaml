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
  - configmaps # only their names, for quotas and to find cluster-autoscaler
  - events
  - namespaces
  - nodes
  - persistentvolumeclaims
  - persistentvolumes
  - pods
  - replicationcontrollers
  - resourcequotas
  - services
  verbs: [list]
- apiGroups: [apps]
  resources: [daemonsets, deployments, replicasets, statefulsets]
  verbs: [list]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceclaims, resourceslices]
  verbs: [list]
- apiGroups: [karpenter.sh]
  resources: [nodepools]
  verbs: [list]
- nonResourceURLs: [/metrics]
  verbs: [get]
