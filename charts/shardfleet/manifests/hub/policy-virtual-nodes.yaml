# RBAC cannot confine an account to some Nodes. This keeps the fleet's off the hub's real ones.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shardfleet-virtual-nodes
spec:
  failurePolicy: Fail
  matchConstraints:
    # Nodes have no namespace, so this narrows only the Leases.
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kube-node-lease}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [nodes, nodes/status]}
    - {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [leases]}
  matchConditions:
  - name: the-fleet
    expression: >-
      request.userInfo.username in [
        'system:serviceaccount:shardfleet-system:shardfleet',
        'system:serviceaccount:shardfleet-system:shardfleet-uninstall'
      ]
  validations:
  - expression: >-
      [object, oldObject].all(o, o == null || o.metadata.name.startsWith('shardfleet-') &&
        (request.resource.resource == 'leases' || o.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.kind == 'RemoteCluster' && owner.apiVersion.startsWith('shardfleet.dev/'))))
    reason: Forbidden
    message: Shardfleet may write only virtual nodes and their Leases
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shardfleet-virtual-nodes
spec:
  policyName: shardfleet-virtual-nodes
  validationActions: [Deny]
---
# The right to create pods would let the fleet run as any account of its namespace. This leaves it only
# placeholders, which cannot run. It also keeps a drain from ending before a worker's Jobs have left.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shardfleet-placeholders
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: shardfleet-system}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/status, pods/eviction]}
  variables:
  - name: fleet
    expression: request.userInfo.username == 'system:serviceaccount:shardfleet-system:shardfleet'
  - name: named
    expression: request.?name.orValue('').startsWith('jobs-on-')
  validations:
  - expression: >-
      !variables.fleet || variables.named && !has(dyn(object).spec.volumes) && !has(dyn(object).spec.initContainers) &&
      dyn(object).spec.containers.all(c, c.image == 'shardfleet.invalid/placeholder')
    reason: Forbidden
    message: in its own namespace, Shardfleet may write no pod but a virtual node's placeholder
  - expression: >-
      !variables.named || request.?subResource.orValue('') != 'eviction' || dyn(object).?deleteOptions.?gracePeriodSeconds.orValue(1) != 0
    reason: Forbidden
    message: this pod stands for a worker's Jobs, which need time to leave; drain without --grace-period=0, or use shardfleet drain --evict
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shardfleet-placeholders
spec:
  policyName: shardfleet-placeholders
  validationActions: [Deny]
