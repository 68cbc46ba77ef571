# The rights that docs/jobs/kinds.md asks for.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: shardfleet-tfjobs}
rules:
- {apiGroups: [kubeflow.org], resources: [tfjobs], verbs: [get, list, watch, patch, delete]}
- {apiGroups: [kubeflow.org], resources: [tfjobs/status, tfjobs/finalizers], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: shardfleet-tfjobs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shardfleet-tfjobs}
subjects:
- {kind: ServiceAccount, namespace: shardfleet-system, name: shardfleet}
