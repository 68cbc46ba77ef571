# What `shardfleet uninstall` needs. The chart makes these only for its pre-delete hook.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shardfleet-uninstall
  namespace: shardfleet-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shardfleet-uninstall
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [shardfleet]
  verbs: [delete]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicybindings]
  resourceNames:
  - shardfleet-limits
  - shardfleet-managed-objects
  - shardfleet-namespace-labels
  - shardfleet-namespace-selection
  - shardfleet-pod-backstop
  - shardfleet-pod-flavor
  - shardfleet-pod-gate
  - shardfleet-pod-label
  verbs: [delete]
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], resourceNames: [v1alpha1.logs.shardfleet.dev], verbs: [delete]}
- {apiGroups: [""], resources: [namespaces, pods], verbs: [list, patch]}
# The policy shardfleet-virtual-nodes keeps this account off real Nodes.
- {apiGroups: [""], resources: [nodes, resourcequotas], verbs: [list, delete]}
- {apiGroups: [shardfleet.dev], resources: [clusterqueues, cohorts, customconfigs, queuedworkloads, remoteclusters], verbs: [list, patch]}
- {apiGroups: [shardfleet.dev], resources: [quotashares], verbs: [list, patch, delete]}
- {apiGroups: [shardfleet.dev], resources: [shardmaps], verbs: [list]}
# An API server can go on enforcing a policy for a moment after its binding has gone.
- {apiGroups: [shardfleet.dev], resources: [clusterquotas], verbs: [bypass]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shardfleet-uninstall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shardfleet-uninstall}
subjects:
- {kind: ServiceAccount, name: shardfleet-uninstall, namespace: shardfleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shardfleet-uninstall
  namespace: shardfleet-system
rules:
- {apiGroups: [apps], resources: [statefulsets], resourceNames: [shardfleet], verbs: [delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, delete]}
- {apiGroups: [shardfleet.dev], resources: [shardmaps], resourceNames: [shardfleet], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shardfleet-uninstall
  namespace: shardfleet-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shardfleet-uninstall}
subjects:
- {kind: ServiceAccount, name: shardfleet-uninstall, namespace: shardfleet-system}
