apiVersion: v1
kind: Namespace
metadata:
  name: shardfleet-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shardfleet
  namespace: shardfleet-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shardfleet
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shardfleet}
subjects:
- {kind: ServiceAccount, name: shardfleet, namespace: shardfleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shardfleet
  namespace: shardfleet-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shardfleet}
subjects:
- {kind: ServiceAccount, name: shardfleet, namespace: shardfleet-system}
---
# The Leases of virtual nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shardfleet
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shardfleet}
subjects:
- {kind: ServiceAccount, name: shardfleet, namespace: shardfleet-system}
---
# The ConfigMap by which a replica recognizes the API server, when that passes on a request for logs.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shardfleet
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shardfleet}
subjects:
- {kind: ServiceAccount, name: shardfleet, namespace: shardfleet-system}
