---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusterqueues.shardfleet.dev
spec:
  group: shardfleet.dev
  names:
    categories:
    - shardfleet
    kind: ClusterQueue
    listKind: ClusterQueueList
    plural: clusterqueues
    shortNames:
    - cqueue
    singular: clusterqueue
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Active")].status
      name: Active
      type: string
    - jsonPath: .spec.runOn
      name: Run On
      type: string
    - jsonPath: .status.pendingWorkloads
      name: Pending
      type: integer
    - jsonPath: .status.admittedWorkloads
      name: Admitted
      type: integer
    - jsonPath: .status.shard
      name: Shard
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.cohort
      name: Cohort
      type: string
    - jsonPath: .spec.queueingStrategy
      name: Strategy
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Active")].reason
      name: Reason
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ClusterQueue is a quota of resources for which Jobs wait in order.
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
            description: Spec is the resources, who may use them, and the policies.
            properties:
              backfill:
                default: {}
                description: Backfill tunes that strategy.
                properties:
                  holdAfter:
                    default: 10m
                    description: HoldAfter is how old the first blocked Job of a flavor
                      must be before room is held for it.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration that is not negative, such as 10m
                      rule: duration(self) >= duration('0s')
                type: object
              cohort:
                description: Cohort names the queues with which this one shares idle
                  room. Omitted, it neither lends nor borrows.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              fairSharing:
                default: None
                description: FairSharing is None, or LocalQueues to order Jobs of
                  one priority by their LocalQueues' recent use.
                enum:
                - None
                - LocalQueues
                type: string
              flavors:
                description: Flavors is the kinds of capacity, at most 64, in order
                  of preference. Each pod set takes one.
                items:
                  description: |-
                    Flavor is one kind of capacity, such as a model of GPU in one region. In a cohort, flavors of one
                    name are one flavor.
                  properties:
                    borrowingLimit:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: |-
                        BorrowingLimit is the most that the queue may use beyond its quota. Of a resource that it omits,
                        the queue may borrow all that is idle. Only resources that Quota lists can be borrowed.
                      maxProperties: 64
                      type: object
                    clusterSelector:
                      description: |-
                        ClusterSelector chooses, by their RemoteClusters' labels, the workers that have the flavor.
                        Omitted, all do.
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
                    lendingLimit:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: LendingLimit is the most of its quota that others
                        may borrow. Of a resource that it omits, that is all.
                      maxProperties: 64
                      type: object
                    name:
                      description: Name is a DNS label, unique within the queue.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    nodeLabels:
                      additionalProperties:
                        type: string
                      description: |-
                        NodeLabels, at most 8, is added to the pods' node selector. Pods that ask for other values of
                        these labels do not get the flavor.
                      maxProperties: 8
                      type: object
                    nodeTaints:
                      description: NodeTaints, at most 8, keeps the flavor from pods
                        that tolerate them neither themselves nor by Tolerations.
                      items:
                        description: |-
                          The node this Taint is attached to has the "effect" on
                          any pod that does not tolerate the Taint.
                        properties:
                          effect:
                            description: |-
                              Required. The effect of the taint on pods
                              that do not tolerate the taint.
                              Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                            type: string
                          key:
                            description: Required. The taint key to be applied to
                              a node.
                            type: string
                          timeAdded:
                            description: TimeAdded represents the time at which the
                              taint was added.
                            format: date-time
                            type: string
                          value:
                            description: The taint value corresponding to the taint
                              key.
                            type: string
                        required:
                        - effect
                        - key
                        type: object
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: atomic
                    quota:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: |-
                        Quota is how much of the flavor the queue's Jobs may request without borrowing, on all workers together:
                        at most 64 resources, named as in a container's requests, or pods. The flavor has none of a
                        resource that only other flavors list. One that no flavor lists is free, unless it is an extended resource.
                      maxProperties: 64
                      type: object
                      x-kubernetes-validations:
                      - message: each key must be pods or a resource as a container
                          requests it, such as cpu or nvidia.com/gpu, with no requests.
                          before it
                        rule: self.all(k, k in ['cpu', 'memory', 'ephemeral-storage',
                          'pods'] || k.startsWith('hugepages-') || k.contains('/')
                          && !k.startsWith('requests.') && !k.startsWith('limits.')
                          && !k.startsWith('count/'))
                    tolerations:
                      description: Tolerations, at most 8, is added to the pods'.
                      items:
                        description: |-
                          The pod this Toleration is attached to tolerates any taint that matches
                          the triple <key,value,effect> using the matching operator <operator>.
                        properties:
                          effect:
                            description: |-
                              Effect indicates the taint effect to match. Empty means match all taint effects.
                              When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                            type: string
                          key:
                            description: |-
                              Key is the taint key that the toleration applies to. Empty means match all taint keys.
                              If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                            type: string
                          operator:
                            description: |-
                              Operator represents a key's relationship to the value.
                              Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                              Exists is equivalent to wildcard for value, so that a pod can
                              tolerate all taints of a particular category.
                              Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                            type: string
                          tolerationSeconds:
                            description: |-
                              TolerationSeconds represents the period of time the toleration (which must be
                              of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                              it is not set, which means tolerate the taint forever (do not evict). Zero and
                              negative values will be treated as 0 (evict immediately) by the system.
                            format: int64
                            type: integer
                          value:
                            description: |-
                              Value is the taint value the toleration matches to.
                              If the operator is Exists, the value should be empty, otherwise just a regular string.
                            type: string
                        type: object
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - name
                  type: object
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              lostWorker:
                default: {}
                description: LostWorker says what becomes of Jobs whose worker cannot
                  be reached. A Job may choose otherwise.
                properties:
                  policy:
                    default: Wait
                    description: Policy is Wait or Requeue.
                    enum:
                    - Wait
                    - Requeue
                    type: string
                  timeout:
                    description: Timeout is how long the worker must have been lost
                      before a Job is requeued. The default is 15m.
                    type: string
                type: object
                x-kubernetes-validations:
                - message: timeout must be a positive duration, such as 15m
                  rule: '!has(self.timeout) || duration(self.timeout) > duration(''0s'')'
              maxRunTime:
                description: MaxRunTime is the longest that a Job may run before it
                  fails. Omitted, there is no limit.
                type: string
                x-kubernetes-validations:
                - message: must be a positive duration, such as 72h
                  rule: duration(self) > duration('0s')
              namespaceSelector:
                description: 'NamespaceSelector chooses the namespaces whose Jobs
                  are admitted: {} is all, and omitted is none.'
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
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
              preemption:
                default: {}
                description: Preemption says which Jobs give way to one that does
                  not fit.
                properties:
                  minRunTime:
                    description: MinRunTime is how long the queue's Jobs are safe
                      from preemption and reclaim after their admission.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration that is not negative, such as 10m
                      rule: duration(self) >= duration('0s')
                  reclaim:
                    default: Any
                    description: 'Reclaim says which borrowers a Job within the queue''s
                      quota may evict: Any, LowerPriority or Never.'
                    enum:
                    - Any
                    - LowerPriority
                    - Never
                    type: string
                  withinQueue:
                    default: Never
                    description: |-
                      WithinQueue is Never, LowerPriority to evict as few of the lowest priorities as make room, or
                      LowerOrNewerEqualPriority to evict younger Jobs of the same priority too.
                    enum:
                    - Never
                    - LowerPriority
                    - LowerOrNewerEqualPriority
                    type: string
                type: object
              priorities:
                description: |-
                  Priorities, at most 64, are the only ones that order the queue: a Job names one in the label
                  shardfleet.dev/priority, or else has 0. Omitted, a Job's priority is its pods'.
                items:
                  description: Priority is a place in a queue's order that a Job can
                    name.
                  properties:
                    name:
                      description: Name is a label value, unique within the queue.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    namespaceSelector:
                      description: NamespaceSelector reserves the priority for some
                        namespaces. Omitted, all may use it.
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
                    value:
                      description: Value orders the queue, highest first.
                      format: int32
                      type: integer
                  required:
                  - name
                  - value
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              queueingStrategy:
                default: Backfill
                description: |-
                  QueueingStrategy says which Jobs may pass one that waits for room: under BestEffortFIFO all, under
                  StrictFIFO none, and under Backfill all at first, and later only those that cannot delay it.
                enum:
                - Backfill
                - BestEffortFIFO
                - StrictFIFO
                type: string
              retention:
                default: {}
                description: Retention is how long a finished copy, with its logs,
                  stays on its worker.
                properties:
                  failed:
                    default: 24h
                    description: Failed applies to a Job that failed.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration that is not negative, such as 24h
                      rule: duration(self) >= duration('0s')
                  succeeded:
                    default: 24h
                    description: Succeeded applies to a Job that completed.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration that is not negative, such as 1h
                      rule: duration(self) >= duration('0s')
                type: object
              runOn:
                default: Workers
                description: RunOn is Workers or Hub, and cannot be changed.
                enum:
                - Workers
                - Hub
                type: string
                x-kubernetes-validations:
                - message: 'runOn cannot be changed: make another ClusterQueue'
                  rule: self == oldSelf
              start:
                default: {}
                description: Start limits how long and how often a Job may try to
                  start on a worker.
                properties:
                  maxAttempts:
                    default: 5
                    description: MaxAttempts is how many attempts may fail before
                      the Job does.
                    format: int32
                    minimum: 1
                    type: integer
                  timeout:
                    default: 30m
                    description: Timeout is how long one attempt may take, before
                      the Job is taken back and tried elsewhere.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration, such as 30m
                      rule: duration(self) > duration('0s')
                type: object
              stopPolicy:
                default: None
                description: StopPolicy is None, Hold to admit nothing more, or HoldAndDrain
                  to take admitted Jobs back too.
                enum:
                - None
                - Hold
                - HoldAndDrain
                type: string
              weight:
                default: 1
                description: Weight is the queue's share of its cohort's idle room,
                  relative to the other queues'.
                format: int32
                minimum: 1
                type: integer
            required:
            - flavors
            type: object
            x-kubernetes-validations:
            - message: 'a queue that runs on the hub chooses no worker: remove its
                flavors'' clusterSelector'
              rule: self.runOn != 'Hub' || self.flavors.all(f, !has(f.clusterSelector))
          status:
            description: Status is the totals.
            properties:
              admittedWorkloads:
                description: AdmittedWorkloads is how many of those their ClusterQuotas
                  have let start.
                format: int32
                type: integer
              cohort:
                description: Cohort is the one that the queue is in now. It follows
                  the spec's.
                type: string
              conditions:
                description: Conditions holds Active, whose reason is Ready, Stopped,
                  InvalidSpec, ChangingCohort or Terminating.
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
              flavorsBorrowed:
                description: FlavorsBorrowed is what the queue holds beyond its quota.
                items:
                  description: FlavorUsage is how much of one flavor is taken.
                  properties:
                    name:
                      description: Name is the flavor's.
                      type: string
                    resources:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: Resources is the amounts.
                      type: object
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              flavorsLent:
                description: FlavorsLent is what other queues hold of its quota.
                items:
                  description: FlavorUsage is how much of one flavor is taken.
                  properties:
                    name:
                      description: Name is the flavor's.
                      type: string
                    resources:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: Resources is the amounts.
                      type: object
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              flavorsReservation:
                description: FlavorsReservation is what the reserving Jobs hold.
                items:
                  description: FlavorUsage is how much of one flavor is taken.
                  properties:
                    name:
                      description: Name is the flavor's.
                      type: string
                    resources:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: Resources is the amounts.
                      type: object
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              flavorsUsage:
                description: FlavorsUsage is what the admitted Jobs hold.
                items:
                  description: FlavorUsage is how much of one flavor is taken.
                  properties:
                    name:
                      description: Name is the flavor's.
                      type: string
                    resources:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: Resources is the amounts.
                      type: object
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              localQueues:
                description: LocalQueues is, with fairSharing, the 512 LocalQueues
                  that have lately used the most of the queue's room.
                items:
                  description: LocalQueueUse is one LocalQueue's recent use.
                  properties:
                    average:
                      description: Average is in billionths, as it was at Time.
                      format: int64
                      type: integer
                    name:
                      description: Name is the LocalQueue's.
                      type: string
                    namespace:
                      description: Namespace holds the LocalQueue.
                      type: string
                    share:
                      description: Share is in billionths, and has held since Time.
                      format: int64
                      type: integer
                    time:
                      description: Time is by the hub's clock.
                      format: date-time
                      type: string
                  required:
                  - average
                  - name
                  - namespace
                  - share
                  - time
                  type: object
                maxItems: 512
                type: array
                x-kubernetes-list-type: atomic
              move:
                description: Move is set while the queue changes cohort.
                properties:
                  to:
                    description: To is the next cohort, or empty for none.
                    type: string
                type: object
              pendingWorkloads:
                description: PendingWorkloads is how many Jobs wait, other than suspended
                  ones.
                format: int32
                type: integer
              recentUse:
                description: RecentUse is of what the queue borrows, as a share of
                  its cohort's room.
                properties:
                  average:
                    description: Average is in billionths, as it was at Time.
                    format: int64
                    type: integer
                  share:
                    description: Share is in billionths, and has held since Time.
                    format: int64
                    type: integer
                  time:
                    description: Time is by the hub's clock.
                    format: date-time
                    type: string
                required:
                - average
                - share
                - time
                type: object
              reclaims:
                description: Reclaims is the last 16 queues that have evicted this
                  one's Jobs to get their room back, the latest last.
                items:
                  description: Reclaim counts the Jobs that one queue has evicted
                    from another.
                  properties:
                    by:
                      description: By is the queue that needed its room.
                      type: string
                    jobs:
                      description: Jobs is how many it has evicted.
                      format: int64
                      type: integer
                    last:
                      description: Last is when it last did.
                      format: date-time
                      type: string
                  required:
                  - by
                  - jobs
                  - last
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              reservingWorkloads:
                description: ReservingWorkloads is how many hold room in the ClusterQueue.
                format: int32
                type: integer
              setAside:
                description: |-
                  SetAside is the assignments that are being written. Their room is taken until their Workloads change.
                  A cohort has its queues'.
                items:
                  description: AssignmentSetAside is an assignment that may be written
                    to one version of one QueuedWorkload.
                  properties:
                    cluster:
                      description: Cluster is the worker, or absent if the Job runs
                        on the hub.
                      properties:
                        name:
                          description: Name is its name.
                          type: string
                        uid:
                          description: UID tells it from another of that name.
                          type: string
                      required:
                      - name
                      - uid
                      type: object
                    name:
                      description: Name is the Workload's.
                      type: string
                    namespace:
                      description: Namespace holds the Workload.
                      type: string
                    outranks:
                      description: Outranks is the assignment's.
                      items:
                        description: |-
                          UID is a type that holds unique ID values, including UUIDs.  Because we
                          don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                          intent and helps make sure that UIDs and names do not get conflated.
                        type: string
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    podSets:
                      description: PodSets gives each pod set's flavor.
                      items:
                        description: PodSetAssignment is the flavor of one pod set,
                          as it was when assigned.
                        properties:
                          count:
                            description: Count is how many pods it holds room for,
                              once that is fewer than were priced.
                            format: int32
                            minimum: 0
                            type: integer
                          flavor:
                            description: Flavor may be empty for a pod set that needs
                              nothing which the queue limits.
                            type: string
                          name:
                            description: Name is the pod set's.
                            type: string
                          nodeLabels:
                            additionalProperties:
                              type: string
                            description: NodeLabels is added to the pods' node selector.
                            type: object
                          tolerations:
                            description: Tolerations is added to the pods'.
                            items:
                              description: |-
                                The pod this Toleration is attached to tolerates any taint that matches
                                the triple <key,value,effect> using the matching operator <operator>.
                              properties:
                                effect:
                                  description: |-
                                    Effect indicates the taint effect to match. Empty means match all taint effects.
                                    When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                  type: string
                                key:
                                  description: |-
                                    Key is the taint key that the toleration applies to. Empty means match all taint keys.
                                    If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                                  type: string
                                operator:
                                  description: |-
                                    Operator represents a key's relationship to the value.
                                    Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                                    Exists is equivalent to wildcard for value, so that a pod can
                                    tolerate all taints of a particular category.
                                    Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                                  type: string
                                tolerationSeconds:
                                  description: |-
                                    TolerationSeconds represents the period of time the toleration (which must be
                                    of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                                    it is not set, which means tolerate the taint forever (do not evict). Zero and
                                    negative values will be treated as 0 (evict immediately) by the system.
                                  format: int64
                                  type: integer
                                value:
                                  description: |-
                                    Value is the taint value the toleration matches to.
                                    If the operator is Exists, the value should be empty, otherwise just a regular string.
                                  type: string
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          usage:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: Usage is what the whole pod set takes from
                              that flavor.
                            type: object
                        required:
                        - name
                        type: object
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    resourceVersion:
                      description: ResourceVersion is the version of the Workload
                        that may be replaced.
                      type: string
                  required:
                  - name
                  - namespace
                  - podSets
                  - resourceVersion
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              shard:
                description: Shard is the replica that owns the queue, or its cohort.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
