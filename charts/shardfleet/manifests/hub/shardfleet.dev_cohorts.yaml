---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: cohorts.shardfleet.dev
spec:
  group: shardfleet.dev
  names:
    categories:
    - shardfleet
    kind: Cohort
    listKind: CohortList
    plural: cohorts
    singular: cohort
  scope: Cluster
  versions:
  - additionalPrinterColumns:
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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Cohort is ClusterQueues that lend each other their idle room.
          The fleet makes one that a queue names.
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
            default: {}
            description: Spec is the cohort's own room, and how long it remembers
              use.
            properties:
              flavors:
                description: Flavors, at most 64, is room that belongs to no queue.
                  Those that list the flavor and resource may borrow it.
                items:
                  description: CohortFlavor is a cohort's own room in one flavor.
                  properties:
                    name:
                      description: Name is that of its queues' flavor.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    quota:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: Quota is at most 64 resources, named as in a queue's.
                        None may be negative.
                      maxProperties: 64
                      type: object
                      x-kubernetes-validations:
                      - message: no amount may be negative
                        rule: 'self.all(k, type(self[k]) == int ? self[k] >= 0 : !self[k].startsWith(''-''))'
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              halfLife:
                default: 24h
                description: HalfLife is the time after which past use counts half
                  as much in fair sharing.
                type: string
                x-kubernetes-validations:
                - message: must be a positive duration, such as 24h
                  rule: duration(self) > duration('0s')
            type: object
          status:
            description: Status is its queues and their totals.
            properties:
              admittedWorkloads:
                description: AdmittedWorkloads is how many of those their ClusterQuotas
                  have let start.
                format: int32
                type: integer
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
              pendingWorkloads:
                description: PendingWorkloads is how many Jobs wait, other than suspended
                  ones.
                format: int32
                type: integer
              queues:
                description: Queues is the ClusterQueues that are in the cohort now.
                items:
                  description: CohortMember is a ClusterQueue as its cohort last counted
                    it.
                  properties:
                    generation:
                      description: Generation is that of the queue's spec. No earlier
                        one is used again.
                      format: int64
                      type: integer
                    leaving:
                      description: Leaving means that nothing more is set aside for
                        the queue.
                      type: boolean
                    name:
                      description: Name is the queue's.
                      type: string
                    uid:
                      description: UID tells it from another of that name.
                      type: string
                  required:
                  - generation
                  - name
                  - uid
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              reservingWorkloads:
                description: ReservingWorkloads is how many hold room in the ClusterQueue.
                format: int32
                type: integer
              setAside:
                description: SetAside is the assignments that are being written. Their
                  room is taken until their Workloads change.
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
                description: Shard is the replica that owns the cohort and its queues.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
