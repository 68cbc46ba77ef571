# The rights that docs/jobs.md asks for.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: shardfleet-pytorchjobs}
rules:
- {apiGroups: [kubeflow.org], resources: [pytorchjobs], verbs: [get, list, watch, patch, delete]}
- {apiGroups: [kubeflow.org], resources: [pytorchjobs/status, pytorchjobs/finalizers], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: shardfleet-pytorchjobs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shardfleet-pytorchjobs}
subjects:
- {kind: ServiceAccount, namespace: shardfleet-system, name: shardfleet}
