# Whoever may view a namespace may see its quotas, queues, usage and its Jobs' logs. To submit a Job, edit needs no more.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shardfleet-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [shardfleet.dev]
  resources: [quotashares, localqueues, queuedworkloads, usagereports]
  verbs: [get, list, watch]
- apiGroups: [logs.shardfleet.dev]
  resources: [queuedworkloads/pods, queuedworkloads/events, queuedworkloads/log]
  verbs: [get]
---
# A LocalQueue opens nothing that its ClusterQueue's namespaceSelector does not.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shardfleet-admin
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [shardfleet.dev]
  resources: [localqueues]
  verbs: [create, update, patch, delete, deletecollection]
---
# A forecast holds only hashes and times. It belongs to no namespace, so no RoleBinding could grant it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shardfleet-forecasts
rules:
- apiGroups: [shardfleet.dev]
  resources: [queueforecasts]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shardfleet-forecasts
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shardfleet-forecasts}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
