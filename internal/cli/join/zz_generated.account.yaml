# The account through which a hub reaches a worker. `shardfleet join` makes a copy of it for each hub,
# with the hub's ID in the names. To join by hand, apply it to the worker.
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
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shardfleet-worker
rules:
# The UID of kube-system identifies the cluster, and reading it is the health probe.
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [kube-system]
  verbs: [get]
# The hub sums up the Nodes. Without this rule the worker still works, and takes Jobs of any size.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
# The hub makes, starts, watches and removes the copies of its Jobs.
# make generate writes these rules from the built-in kinds.
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [ray.io]
  resources: [rayjobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [trainer.kubeflow.org]
  resources: [trainjobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [trainer.kubeflow.org]
  resources: [clustertrainingruntimes]
  verbs: [get]
- apiGroups: [trainer.kubeflow.org]
  resources: [trainingruntimes]
  verbs: [get]
- apiGroups: [kubeflow.org]
  resources: [pytorchjobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [kubeflow.org]
  resources: [mpijobs]
  verbs: [get, list, watch, create, patch, delete]
# A new copy is told what earlier ones completed.
- apiGroups: [batch]
  resources: [jobs/status]
  verbs: [patch]
# The hub counts all pods, to place Jobs where room is really free. A Job holds its room until its pods have
# gone, and the pods that a failed Job leaves running are stopped.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch, delete]
# Tenants read their Jobs' logs through the hub. Without this rule they need credentials for this worker.
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# A Job goes only to a worker that has what it names, or can be given it.
- apiGroups: [""]
  resources: [configmaps, namespaces, persistentvolumeclaims, serviceaccounts, services]
  verbs: [get]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [get]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims, resourceclaimtemplates]
  verbs: [get]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [get]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [get]
# Of a Secret that it did not make, the hub asks for the metadata alone. join: --check-worker-secrets
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
# The hub makes a Job's namespace, and later raises its Pod Security level if its own rises. join: --create-worker-namespaces
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, create, patch]
# It makes what a Job names, and removes that after the last Job. Leave out a rule to withhold its kind. join: --copy-*
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, create, update, delete]
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, create, update, delete]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [list, create, update, delete]
- apiGroups: [""]
  resources: [services]
  verbs: [list, create, update, delete]
# It tells a Job's user what the worker warns of.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shardfleet-worker
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: shardfleet-worker
subjects:
- kind: ServiceAccount
  name: shardfleet
  namespace: shardfleet-system
---
# The hub delivers configuration as ConfigMaps, in its --config-namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shardfleet-config
  namespace: shardfleet-system
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shardfleet-config
  namespace: shardfleet-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shardfleet-config}
subjects:
- {kind: ServiceAccount, name: shardfleet, namespace: shardfleet-system}
---
# The hub renews this account's token, and can get no other's.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shardfleet-token
  namespace: shardfleet-system
rules:
- apiGroups: [""]
  resources: [serviceaccounts/token]
  resourceNames: [shardfleet]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shardfleet-token
  namespace: shardfleet-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shardfleet-token}
subjects:
- {kind: ServiceAccount, name: shardfleet, namespace: shardfleet-system}
