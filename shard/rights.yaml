---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "shardfleet:$ACCOUNT", namespace: "$NAMESPACE"}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [shardfleet.dev]
  resources: [shardmaps]
  verbs: [list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "shardfleet:$ACCOUNT", namespace: "$NAMESPACE"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "shardfleet:$ACCOUNT"}
subjects: [{kind: ServiceAccount, name: "$ACCOUNT", namespace: "$NAMESPACE"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "shardfleet:$NAMESPACE:$ACCOUNT"}
rules:
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "shardfleet:$NAMESPACE:$ACCOUNT"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "shardfleet:$NAMESPACE:$ACCOUNT"}
subjects: [{kind: ServiceAccount, name: "$ACCOUNT", namespace: "$NAMESPACE"}]
