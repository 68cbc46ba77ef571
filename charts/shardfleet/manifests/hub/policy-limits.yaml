# The limits that a CRD's own rules cannot state, since Kubernetes' types bound no length. An amount
# such as 1e-999999999 would take every replica hours to parse.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: shardfleet-limits
  labels: {shardfleet.dev/policy: "2"}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [shardfleet.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [clusterquotas, clusterqueues, cohorts]}
  matchConditions:
  - name: spec-changed
    expression: oldObject == null || object.spec != oldObject.spec
  variables:
  - name: spec
    expression: dyn(object).spec
  - name: flavors
    expression: variables.spec.?flavors.orValue([])
  - name: selectors
    expression: >-
      [variables.spec.?selector.?labels.orValue({}), variables.spec.?namespaceSelector.orValue({}), variables.spec.?scopeSelector.orValue({})] +
      variables.flavors.map(f, f.?clusterSelector.orValue({})) + variables.spec.?priorities.orValue([]).map(p, p.?namespaceSelector.orValue({}))
  - name: amounts
    expression: >-
      [variables.spec.?hard.orValue({})] + variables.flavors.map(f, f.?quota.orValue({})) +
      variables.flavors.map(f, f.?borrowingLimit.orValue({})) + variables.flavors.map(f, f.?lendingLimit.orValue({}))
  validations:
  - expression: variables.selectors.all(s, size(s.?matchLabels.orValue({})) + size(s.?matchExpressions.orValue([])) <= 32)
    message: a selector may have at most 32 labels and expressions
  - expression: variables.selectors.all(s, s.?matchExpressions.orValue([]).all(e, size(e.?values.orValue([])) <= 1000))
    message: "a selector's expression may have at most 1000 values: give those objects a label in common"
  - expression: variables.amounts.all(list, list.all(key, size(string(list[key])) <= 40 && !string(list[key]).matches('[eE][-+]?[0-9.]{3}')))
    message: an amount may have at most 40 characters, and an exponent of two digits
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: shardfleet-limits
  labels: {shardfleet.dev/policy: "true"}
spec:
  policyName: shardfleet-limits
  validationActions: [Deny]
