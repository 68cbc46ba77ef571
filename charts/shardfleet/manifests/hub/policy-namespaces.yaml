# Tenants do not decide whether their namespaces are gated.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shardfleet-namespace-labels
  labels: {shardfleet.dev/policy: "2"}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    # A write to either subresource can change labels too.
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [namespaces, namespaces/status, namespaces/finalize]}
  variables:
  - name: exempt
    expression: >-
      request.userInfo.username in [
        'system:kube-controller-manager',
        'system:serviceaccount:kube-system:namespace-controller',
        'system:serviceaccount:kube-system:generic-garbage-collector'
      ] || authorizer.group('shardfleet.dev').resource('clusterquotas').check('bypass').allowed()
  - name: before
    expression: "oldObject == null ? {} : oldObject.metadata.?labels.orValue({})"
  - name: after
    expression: object.metadata.?labels.orValue({})
  validations:
  - expression: variables.after[?'shardfleet.dev/bypass'] == variables.before[?'shardfleet.dev/bypass'] || variables.exempt
    reason: Forbidden
    message: only an administrator may change the label shardfleet.dev/bypass
  # The fleet's webhook adds this label to a tenant's own request to create an annotated namespace.
  - expression: >-
      variables.after[?'shardfleet.dev/gated'] == variables.before[?'shardfleet.dev/gated'] ||
      oldObject == null && has(object.metadata.annotations) && variables.after['shardfleet.dev/gated'] == 'true' ||
      variables.exempt
    reason: Forbidden
    message: only Shardfleet may change the label shardfleet.dev/gated
  - expression: >-
      ['shardfleet.dev/limited', 'shardfleet.dev/drained'].all(label, variables.after[?label] == variables.before[?label]) || variables.exempt
    reason: Forbidden
    message: only Shardfleet may change the labels shardfleet.dev/limited and shardfleet.dev/drained
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shardfleet-namespace-labels
  labels: {shardfleet.dev/policy: "true"}
spec:
  policyName: shardfleet-namespace-labels
  validationActions: [Deny]
---
# Tenants do not move a namespace out of a quota, or into someone else's.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shardfleet-namespace-selection
  labels: {shardfleet.dev/policy: "true"}
spec:
  # With Fail, a missing CRD would stop every change to a namespace, and so its deletion.
  failurePolicy: Ignore
  paramKind: {apiVersion: shardfleet.dev/v1alpha1, kind: ClusterQuota}
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [namespaces, namespaces/status, namespaces/finalize]}
  matchConditions:
  - name: enforced
    expression: params.spec.?enforcement.orValue('') != 'Audit'
  - name: selectable
    expression: "!(object.metadata.name in ['kube-system', 'shardfleet-system'])"
  variables:
  - name: exempt
    expression: >-
      request.userInfo.username in [
        'system:kube-controller-manager',
        'system:serviceaccount:kube-system:namespace-controller',
        'system:serviceaccount:kube-system:generic-garbage-collector'
      ] || authorizer.group('shardfleet.dev').resource('clusterquotas').check('bypass').allowed()
  # Whether the quota selects the namespace: before, and after.
  - name: selected
    expression: >-
      [oldObject, object].map(ns, {'labels': ns.metadata.?labels.orValue({}), 'annotations': ns.metadata.?annotations.orValue({})}).map(ns,
        params.spec.selector.?annotations.orValue({}).all(k, k in ns.annotations && ns.annotations[k] == params.spec.selector.annotations[k]) &&
        params.spec.selector.?labels.?matchLabels.orValue({}).all(k, k in ns.labels && ns.labels[k] == params.spec.selector.labels.matchLabels[k]) &&
        params.spec.selector.?labels.?matchExpressions.orValue([]).all(e,
          e.operator == 'Exists' ? e.key in ns.labels :
          e.operator == 'DoesNotExist' ? !(e.key in ns.labels) :
          (e.key in ns.labels && ns.labels[e.key] in e.?values.orValue([])) == (e.operator == 'In')))
  validations:
  - expression: variables.selected[0] == variables.selected[1] || variables.exempt
    reason: Forbidden
    messageExpression: >-
      'only an administrator may move a namespace ' + (variables.selected[0] ? 'out of' : 'into') + ' ClusterQuota "' + params.metadata.name + '"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shardfleet-namespace-selection
  labels: {shardfleet.dev/policy: "true"}
spec:
  policyName: shardfleet-namespace-selection
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
