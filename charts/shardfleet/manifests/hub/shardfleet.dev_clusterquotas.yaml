---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusterquotas.shardfleet.dev
spec:
  group: shardfleet.dev
  names:
    categories:
    - shardfleet
    kind: ClusterQuota
    listKind: ClusterQuotaList
    plural: clusterquotas
    shortNames:
    - cquota
    singular: clusterquota
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Enforced")].status
      name: Enforced
      type: string
    - jsonPath: .status.namespaces
      name: Namespaces
      type: integer
    - jsonPath: .status.waitingPods
      name: Waiting
      type: integer
    - jsonPath: .status.used
      name: Used
      type: string
    - jsonPath: .status.hard
      name: Limit
      type: string
    - jsonPath: .status.conditions[?(@.type=="Enforced")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.shard
      name: Shard
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ClusterQuota limits what a set of namespaces may use between
          them.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the limits and the namespaces that share them.
            properties:
              enforcement:
                default: Enforce
                description: Enforcement is Enforce, or Audit to count and report
                  while holding nothing back.
                enum:
                - Enforce
                - Audit
                type: string
              hard:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: |-
                  Hard is the limits, under the names that ResourceQuota uses and any that Rules charge. A key for
                  pods that is prefixed with "NAME.flavor.shardfleet.dev/" counts only the flavor NAME.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: each key must be one that ResourceQuota knows, such as
                    requests.cpu or count/jobs.batch, or a custom key with a slash
                  rule: self.all(k, k.contains('/') || k.startsWith('hugepages-')
                    || k.startsWith('requests.hugepages-') || k in ['pods', 'cpu',
                    'memory', 'ephemeral-storage', 'requests.cpu', 'requests.memory',
                    'requests.ephemeral-storage', 'limits.cpu', 'limits.memory', 'limits.ephemeral-storage',
                    'requests.storage', 'persistentvolumeclaims', 'services', 'services.nodeports',
                    'services.loadbalancers', 'secrets', 'configmaps', 'replicationcontrollers',
                    'resourcequotas'])
              rules:
                description: Rules change what some pods cost. The first rule that
                  matches a pod applies.
                items:
                  description: UsageRule says what a kind of pod costs, in CEL expressions
                    over the variable pod.
                  properties:
                    cost:
                      additionalProperties:
                        description: Expression is CEL source text.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      description: |-
                        Cost gives, for keys of Hard, an amount: a quantity, a string such as "2Gi", or an integer.
                        For the other keys the pod costs what it would without the rule.
                      maxProperties: 16
                      minProperties: 1
                      type: object
                    match:
                      description: Match is true for the pods to which the rule applies.
                      maxLength: 2048
                      minLength: 1
                      type: string
                    name:
                      description: Name identifies the rule in messages.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - cost
                  - match
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              scopeSelector:
                description: ScopeSelector narrows it further, as in ResourceQuota.
                properties:
                  matchExpressions:
                    description: A list of scope selector requirements by scope of
                      the resources.
                    items:
                      description: |-
                        A scoped-resource selector requirement is a selector that contains values, a scope name, and an operator
                        that relates the scope name and values.
                      properties:
                        operator:
                          description: |-
                            Represents a scope's relationship to a set of values.
                            Valid operators are In, NotIn, Exists, DoesNotExist.
                          type: string
                        scopeName:
                          description: The name of the scope that the selector applies
                            to.
                          type: string
                        values:
                          description: |-
                            An array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty.
                            This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - operator
                      - scopeName
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
                x-kubernetes-map-type: atomic
              scopes:
                description: Scopes narrow the quota to the objects that are in all
                  of them, as in ResourceQuota.
                items:
                  description: A ResourceQuotaScope defines a filter that must match
                    each object tracked by a quota
                  enum:
                  - Terminating
                  - NotTerminating
                  - BestEffort
                  - NotBestEffort
                  - PriorityClass
                  - CrossNamespacePodAffinity
                  - VolumeAttributesClass
                  type: string
                maxItems: 7
                type: array
                x-kubernetes-list-type: set
              selector:
                description: Selector chooses the namespaces. It never chooses kube-system
                  or the fleet's own.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations must all be on a namespace, with these
                      values.
                    maxProperties: 16
                    type: object
                  labels:
                    description: Labels selects by a namespace's labels.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
                x-kubernetes-validations:
                - message: 'the selector is empty: give it labels or annotations'
                  rule: has(self.annotations) && size(self.annotations) > 0 || has(self.labels)
                    && (has(self.labels.matchLabels) && size(self.labels.matchLabels)
                    > 0 || has(self.labels.matchExpressions) && size(self.labels.matchExpressions)
                    > 0)
            required:
            - selector
            type: object
            x-kubernetes-validations:
            - message: 'scopes conflict: no pod can be in a scope and in its opposite'
              rule: '!has(self.scopes) || !(''BestEffort'' in self.scopes && ''NotBestEffort''
                in self.scopes || ''Terminating'' in self.scopes && ''NotTerminating''
                in self.scopes)'
          status:
            description: Status is the totals.
            properties:
              conditions:
                description: Conditions holds Enforced.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              hard:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Hard is the limits to which Used belongs.
                type: object
              namespaces:
                description: Namespaces is how many namespaces are selected.
                format: int32
                type: integer
              scarce:
                description: Scarce is the resources of which all that is free is
                  held for a waiting pod.
                items:
                  description: ResourceName is the name identifying various resources
                    in a ResourceList.
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              setAside:
                description: SetAside is the grants that are being raised. Their room
                  is taken until their shares change.
                items:
                  description: SetAside is a grant that may be written to one version
                    of one share.
                  properties:
                    granted:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: Granted is the share's whole new grant.
                      type: object
                    namespace:
                      description: Namespace holds the share.
                      type: string
                    resourceVersion:
                      description: ResourceVersion is the version of the share that
                        the grant may replace.
                      type: string
                  required:
                  - granted
                  - namespace
                  - resourceVersion
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              shard:
                description: Shard is the replica that totals this quota.
                type: string
              used:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Used is the total of all selected namespaces. As in a
                  ResourceQuota, it counts what is just being admitted.
                type: object
              waitingPods:
                description: WaitingPods is how many pods that this quota would charge
                  are at the gate, or in Jobs that wait for it.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a ClusterQuota's name may have at most 200 characters
          rule: size(self.metadata.name) <= 200
    served: true
    storage: true
    subresources:
      status: {}
