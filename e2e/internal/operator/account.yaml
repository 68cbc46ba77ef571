apiVersion: v1
kind: Namespace
metadata: {name: jobset-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: jobset, namespace: jobset-system}
---
# The role is JobSet's own.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: jobset}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: manager-role}
subjects: [{kind: ServiceAccount, name: jobset, namespace: jobset-system}]
