# Only the fleet lets a waiting pod go. This does not select by the label, since a pod that was given
# the gate before any quota applied to it has none.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shardfleet-pod-gate
  labels: {shardfleet.dev/policy: "true"}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, shardfleet-system]}
      - {key: shardfleet.dev/bypass, operator: NotIn, values: ["true"]}
  variables:
  - name: exempt
    expression: >-
      request.userInfo.username in [
        'system:kube-controller-manager',
        'system:serviceaccount:kube-system:namespace-controller',
        'system:serviceaccount:kube-system:generic-garbage-collector'
      ] || authorizer.group('shardfleet.dev').resource('clusterquotas').check('bypass').allowed()
  validations:
  - expression: >-
      object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'shardfleet.dev/quota') ||
      !oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'shardfleet.dev/quota') ||
      variables.exempt
    reason: Forbidden
    message: only Shardfleet may remove the scheduling gate shardfleet.dev/quota, which it does when the pod's quotas have room
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shardfleet-pod-gate
  labels: {shardfleet.dev/policy: "true"}
spec:
  policyName: shardfleet-pod-gate
  validationActions: [Deny]
---
# The fleet finds waiting pods by this label.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shardfleet-pod-label
  labels: {shardfleet.dev/policy: "true"}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    # A write to the status can change labels too.
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status]}
    objectSelector:
      matchExpressions:
      - {key: shardfleet.dev/waiting, operator: Exists}
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, shardfleet-system]}
      - {key: shardfleet.dev/bypass, operator: NotIn, values: ["true"]}
  variables:
  - name: exempt
    expression: >-
      request.userInfo.username in [
        'system:kube-controller-manager',
        'system:serviceaccount:kube-system:namespace-controller',
        'system:serviceaccount:kube-system:generic-garbage-collector'
      ] || authorizer.group('shardfleet.dev').resource('clusterquotas').check('bypass').allowed()
  validations:
  - expression: >-
      object.metadata.?labels[?'shardfleet.dev/waiting'] == oldObject.metadata.?labels[?'shardfleet.dev/waiting'] ||
      variables.exempt
    reason: Forbidden
    message: only Shardfleet may change the label shardfleet.dev/waiting
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shardfleet-pod-label
  labels: {shardfleet.dev/policy: "true"}
spec:
  policyName: shardfleet-pod-label
  validationActions: [Deny]
---
# Quotas charge a pod in the flavor that this label names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shardfleet-pod-flavor
  labels: {shardfleet.dev/policy: "true"}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    # A write to the status can change labels too.
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status]}
    objectSelector:
      matchExpressions:
      - {key: shardfleet.dev/flavor, operator: Exists}
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, shardfleet-system]}
      - {key: shardfleet.dev/bypass, operator: NotIn, values: ["true"]}
  variables:
  - name: exempt
    expression: >-
      request.userInfo.username in [
        'system:kube-controller-manager',
        'system:serviceaccount:kube-system:namespace-controller',
        'system:serviceaccount:kube-system:generic-garbage-collector'
      ] || authorizer.group('shardfleet.dev').resource('clusterquotas').check('bypass').allowed()
  validations:
  - expression: >-
      object.metadata.?labels[?'shardfleet.dev/flavor'] == oldObject.metadata.?labels[?'shardfleet.dev/flavor'] ||
      variables.exempt
    reason: Forbidden
    message: only Shardfleet may change the label shardfleet.dev/flavor
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shardfleet-pod-flavor
  labels: {shardfleet.dev/policy: "true"}
spec:
  policyName: shardfleet-pod-flavor
  validationActions: [Deny]
---
# A webhook cannot select namespaces by annotation, so it relies on a label that the fleet sets. This
# policy keeps pods from starting, and other counted objects from being created, while that label is
# missing. It exempts nobody, as the gate does not.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shardfleet-pod-backstop
  labels: {shardfleet.dev/policy: "2"}
spec:
  # With Fail, a missing CRD would stop every create in the cluster.
  failurePolicy: Ignore
  paramKind: {apiVersion: shardfleet.dev/v1alpha1, kind: ClusterQuota}
  matchConstraints:
    resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: ["*"], scope: Namespaced}
    # These come too often to be tried against each quota.
    excludeResourceRules:
    - {apiGroups: ["", events.k8s.io, authorization.k8s.io], apiVersions: ["*"], operations: [CREATE], resources: [events, localsubjectaccessreviews]}
    - {apiGroups: [shardfleet.dev], apiVersions: ["*"], operations: [CREATE], resources: [quotashares, queuedworkloads]}
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, shardfleet-system]}
      - {key: shardfleet.dev/bypass, operator: NotIn, values: ["true"]}
  matchConditions:
  - name: enforced-by-annotation
    expression: has(params.spec.selector.annotations) && size(params.spec.selector.annotations) > 0 && params.spec.?enforcement.orValue('') != 'Audit'
  variables:
  - name: labels
    expression: namespaceObject.metadata.?labels.orValue({})
  - name: annotations
    expression: namespaceObject.metadata.?annotations.orValue({})
  - name: selected
    expression: >-
      params.spec.selector.?annotations.orValue({}).all(k, k in variables.annotations && variables.annotations[k] == params.spec.selector.annotations[k]) &&
      params.spec.selector.?labels.?matchLabels.orValue({}).all(k, k in variables.labels && variables.labels[k] == params.spec.selector.labels.matchLabels[k]) &&
      params.spec.selector.?labels.?matchExpressions.orValue([]).all(e,
        e.operator == 'Exists' ? e.key in variables.labels :
        e.operator == 'DoesNotExist' ? !(e.key in variables.labels) :
        (e.key in variables.labels && variables.labels[e.key] in e.?values.orValue([])) == (e.operator == 'In'))
  # The other keys are left to a ResourceQuota.
  - name: limitsPods
    expression: >-
      params.spec.?hard.orValue({}).exists(k, !(
        k in ['services', 'services.nodeports', 'services.loadbalancers', 'secrets', 'configmaps',
          'persistentvolumeclaims', 'replicationcontrollers', 'resourcequotas', 'requests.storage'] ||
        k.startsWith('count/') || k.contains('.storageclass.storage.k8s.io/') || k.endsWith('.deviceclass.resource.k8s.io/devices')))
  - name: resource
    expression: "request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group)"
  - name: countsObject
    expression: >-
      params.spec.?hard.orValue({}).exists(k, k == 'count/' + variables.resource || k == variables.resource && k != 'pods' ||
        variables.resource == 'services' && k.startsWith('services.') ||
        variables.resource == 'persistentvolumeclaims' && (k == 'requests.storage' || k.contains('.storageclass.storage.k8s.io/')) ||
        variables.resource == 'resourceclaims.resource.k8s.io' && k.endsWith('.deviceclass.resource.k8s.io/devices'))
  # A faulty selector selects nothing, so the label would never come.
  - name: faulty
    expression: params.?status.?conditions.orValue([]).exists(c, c.type == 'Enforced' && c.reason == 'InvalidSpec')
  validations:
  - expression: >-
      variables.resource != 'pods' || !variables.selected || !variables.limitsPods || variables.faulty ||
      object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'shardfleet.dev/quota')
    reason: Forbidden
    messageExpression: >-
      'ClusterQuota "' + params.metadata.name + '" selects this namespace, which Shardfleet has not gated yet: try again shortly'
  # A quota with no condition is not in force yet, and what is applied along with it should not fail.
  - expression: >-
      variables.labels[?'shardfleet.dev/gated'].orValue('') == 'true' || !variables.countsObject || !variables.selected ||
      variables.faulty || size(params.?status.?conditions.orValue([])) == 0
    reason: Forbidden
    messageExpression: >-
      'ClusterQuota "' + params.metadata.name + '" selects this namespace, which Shardfleet has not gated yet: try again shortly'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shardfleet-pod-backstop
  labels: {shardfleet.dev/policy: "true"}
spec:
  policyName: shardfleet-pod-backstop
  validationActions: [Deny]
  paramRef:
    # Each quota that this selects costs every new object an evaluation.
    selector:
      matchExpressions:
      - {key: shardfleet.dev/labels-only, operator: NotIn, values: ["true"]}
    parameterNotFoundAction: Allow
