# The fleet's records in a tenant's namespace are safe even from a tenant with every right there.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shardfleet-managed-objects
  labels: {shardfleet.dev/policy: "2"}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [shardfleet.dev], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [quotashares, queuedworkloads]}
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [resourcequotas, resourcequotas/status]}
  matchConditions:
  - name: managed
    expression: >-
      request.resource.group == 'shardfleet.dev' || [object, oldObject].exists(o, o != null &&
        (o.metadata.name.startsWith('shardfleet-') || 'shardfleet.dev/namespace-partition' in o.metadata.?labels.orValue({})))
  - name: not-native-accounting
    expression: >-
      !(request.?subResource.orValue('') == 'status' &&
        request.userInfo.username in ['system:apiserver', 'system:serviceaccount:kube-system:resourcequota-controller'])
  variables:
  - name: exempt
    expression: >-
      request.userInfo.username in [
        'system:kube-controller-manager',
        'system:serviceaccount:kube-system:namespace-controller',
        'system:serviceaccount:kube-system:generic-garbage-collector'
      ] || authorizer.group('shardfleet.dev').resource('clusterquotas').check('bypass').allowed()
  validations:
  - expression: variables.exempt
    reason: Forbidden
    messageExpression: >-
      'only Shardfleet may write this ' + request.kind.kind + ': ' +
      (request.kind.kind == 'QueuedWorkload' ? 'change or delete its Job' : 'ask an administrator to change the ClusterQuota')
  # A copy from a backup would bring back a grant that other namespaces may have had since. This guards
  # against a mistake, and so exempts no administrator.
  - expression: >-
      request.operation != 'CREATE' || request.resource.resource == 'queuedworkloads' ||
      request.options.?fieldManager.orValue('') == 'shardfleet-namespace'
    reason: Forbidden
    messageExpression: >-
      'only Shardfleet may write this ' + request.kind.kind + ', and makes it again by itself: leave it out of a restore'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shardfleet-managed-objects
  labels: {shardfleet.dev/policy: "true"}
spec:
  policyName: shardfleet-managed-objects
  validationActions: [Deny]
