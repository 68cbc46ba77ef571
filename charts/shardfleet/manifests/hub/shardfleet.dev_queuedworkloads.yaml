---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: queuedworkloads.shardfleet.dev
spec:
  group: shardfleet.dev
  names:
    categories:
    - shardfleet
    kind: QueuedWorkload
    listKind: QueuedWorkloadList
    plural: queuedworkloads
    shortNames:
    - qwl
    singular: queuedworkload
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.job.name
      name: Job
      type: string
    - jsonPath: .spec.localQueue
      name: Queue
      type: string
    - jsonPath: .status.assignment.cluster.name
      name: Worker
      type: string
    - jsonPath: .status.attempt
      name: Attempt
      type: integer
    - jsonPath: .status.outcome.result
      name: Outcome
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.job.kind
      name: Kind
      type: string
    - jsonPath: .spec.clusterQueue
      name: ClusterQueue
      priority: 1
      type: string
    - jsonPath: .spec.maxRunTime
      name: Max Run Time
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          QueuedWorkload is the fleet's record of one queued Job. Only the fleet writes it: the owners of
          its namespace, its queue and its worker in turn. Status is no subresource, so a decision and a
          partition label change in one write, and one resourceVersion orders all three writers.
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
            description: Spec is what the Job needs.
            properties:
              clusterQueue:
                description: ClusterQueue is the queue behind it, or empty while there
                  is an obstacle.
                type: string
              clusterSelector:
                description: ClusterSelector is the Job's own label selector over
                  RemoteClusters, in kubectl's notation.
                type: string
              cohort:
                description: Cohort is that queue's.
                type: string
              created:
                description: Created is when the Job was, and comes second in the
                  order.
                format: date-time
                type: string
              job:
                description: Job is the object that the user applied.
                properties:
                  apiVersion:
                    description: APIVersion is its group and version.
                    type: string
                  kind:
                    description: Kind is its kind.
                    type: string
                  name:
                    description: Name is its name, and its copy's.
                    type: string
                  uid:
                    description: UID tells it from another of that name.
                    type: string
                required:
                - apiVersion
                - kind
                - name
                - uid
                type: object
              jobRevision:
                description: JobRevision changes with each edit of a Job for workers,
                  which its worker's owner then passes on.
                type: string
              lastWorker:
                description: LastWorker is where the Job says that it has run, as
                  one restored from a backup does.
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
              localQueue:
                description: LocalQueue is the queue that the Job names.
                type: string
              lostWorker:
                description: LostWorker, if set, is the Job's own choice in place
                  of its queue's.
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
              maxRunTime:
                description: MaxRunTime is how long each attempt may last. Absent,
                  there is no limit.
                type: string
              obstacle:
                description: Obstacle is what keeps the Job from joining a ClusterQueue,
                  such as a missing LocalQueue.
                properties:
                  message:
                    description: Message is for the Job's user.
                    type: string
                  reason:
                    description: Reason is one word, such as LocalQueueDoesNotExist.
                    type: string
                required:
                - message
                - reason
                type: object
              podSets:
                description: PodSets is the pods that run at one time.
                items:
                  description: PodSet is a number of like pods.
                  properties:
                    count:
                      description: Count is how many run at once.
                      format: int32
                      minimum: 0
                      type: integer
                    name:
                      description: Name is unique within the Job.
                      type: string
                    requests:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: Requests is what each one requests, with sidecars,
                        overhead and defaults.
                      type: object
                    template:
                      description: |-
                        Template is the parts of such a pod that decide its cost and its place, with defaults applied. Labels that repeat
                        the Job's name or UID are blank.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - count
                  - name
                  - template
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              priority:
                description: Priority comes first in the order, highest first.
                format: int32
                type: integer
              specHash:
                description: SpecHash identifies the Job's spec as it was priced.
                  No other spec is ever started.
                type: string
              suspended:
                description: Suspended keeps the Workload from being assigned.
                type: boolean
            required:
            - created
            - job
            - localQueue
            - podSets
            - specHash
            type: object
          status:
            description: Status is how far it has come.
            properties:
              assignment:
                description: |-
                  Assignment is set by the queue's owner. The namespace's owner may end it until it is charged, and
                  ends any on the hub. After that only the worker's owner does, once the copy is gone or given up.
                properties:
                  accepted:
                    description: |-
                      Accepted is set with CopyUID, to a number that rises with each Job that the worker accepts. It tells
                      whether an offer counts the Job yet.
                    format: int64
                    type: integer
                  carried:
                    description: Carried is how many completions the copy began with.
                    format: int32
                    type: integer
                  charged:
                    description: |-
                      Charged is set once the tenant's ClusterQuotas have admitted the Job, or at once for the hub,
                      where they charge its pods. Nothing starts before.
                    type: boolean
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
                  clusterID:
                    description: ClusterID is set with CopyUID, to the ID of the cluster
                      that holds the copy.
                    type: string
                  copyUID:
                    description: CopyUID is set by the worker's owner before it starts
                      the copy, which is then never created again.
                    type: string
                  dispatched:
                    description: |-
                      Dispatched is when the start timeout began, by the hub's clock: when CopyUID was set, a suspended
                      copy was resumed, or pods on the hub stopped waiting for a quota. Absent, it began at Time.
                    format: date-time
                    type: string
                  eviction:
                    description: Eviction asks for the assignment to be ended. Any
                      of the three owners may set it.
                    properties:
                      message:
                        description: Message is for the Job's user.
                        type: string
                      queue:
                        description: Queue is the ClusterQueue that has preempted
                          the Job, or reclaimed its room.
                        type: string
                      reason:
                        description: Reason is one word, such as Preempted.
                        type: string
                    required:
                    - reason
                    type: object
                  nodes:
                    description: |-
                      Nodes is set with CopyUID, to where the worker's owner planned the pods, unless that takes more than 64 entries.
                      It is only for forecasts, and does not follow pods that move.
                    items:
                      description: PlannedPods is pods of one set on one node.
                      properties:
                        count:
                          description: Count is how many.
                          format: int32
                          type: integer
                        node:
                          description: Node is its name on the worker.
                          type: string
                        podSet:
                          description: PodSet is the set's name.
                          type: string
                      required:
                      - count
                      - node
                      - podSet
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  outranks:
                    description: Outranks is the Workloads of the same cohort or queue
                      whose held nodes the Job may take, as it comes before them.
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
                          description: Count is how many pods it holds room for, once
                            that is fewer than were priced.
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
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  problem:
                    description: Problem is what the user was last told about the
                      attempt, such as why its pods do not start.
                    type: string
                  started:
                    description: Started is set once all the Job's pods have been
                      ready.
                    type: boolean
                  time:
                    description: Time is when it was made, by the hub's clock.
                    format: date-time
                    type: string
                  usedSince:
                    description: UsedSince, by the hub's clock, is when the attempt
                      began to use the room that it holds now.
                    format: date-time
                    type: string
                required:
                - podSets
                - time
                type: object
              attempt:
                description: Attempt counts assignments. The queue's owner raises
                  it with each.
                format: int32
                type: integer
              avoidClusters:
                description: AvoidClusters is the workers on which those were, the
                  latest last. Others are preferred.
                items:
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              failedStarts:
                description: FailedStarts counts the attempts that were rejected or
                  not ready in time.
                format: int32
                type: integer
              history:
                description: History is the last 8 attempts that used room and have
                  ended, the latest last. It is written with Spent.
                items:
                  description: PastAttempt is an attempt that used room, and has ended.
                    It outlasts the Events about it.
                  properties:
                    admitted:
                      description: Admitted is when its queue gave it room, by the
                        hub's clock.
                      format: date-time
                      type: string
                    attempt:
                      description: Attempt is its number.
                      format: int32
                      type: integer
                    by:
                      description: By is the ClusterQueue that preempted it, or reclaimed
                        its room.
                      type: string
                    ended:
                      description: Ended is when it gave the room back.
                      format: date-time
                      type: string
                    placed:
                      description: Placed is when its worker accepted it, or last
                        resumed it.
                      format: date-time
                      type: string
                    reason:
                      description: Reason is its eviction's, if it had one.
                      type: string
                    worker:
                      description: Worker is where it ran, or empty for the hub.
                      type: string
                  required:
                  - admitted
                  - attempt
                  - ended
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              hold:
                description: Hold is set by the queue's owner while room is being
                  cleared for the Job. It lasts until a worker accepts the Job.
                properties:
                  borrowed:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: Borrowed is, by ClusterQueue, how much of its candidates'
                      Size it borrows. It loses no Job after that is back.
                    type: object
                  candidates:
                    description: Candidates is the Workloads on that worker that may
                      be evicted, those that should go first first.
                    items:
                      description: Candidate is a Workload that may be evicted. It
                        is not named, since it may be another tenant's.
                      properties:
                        queue:
                          description: Queue is set for a borrower, to its key in
                            Borrowed.
                          type: string
                        size:
                          description: Size is how much of the borrowed resource it
                            holds.
                          format: int64
                          type: integer
                        tier:
                          description: Tier is what evicting it costs. Any number
                            from lower tiers go before one from a higher.
                          format: int32
                          type: integer
                        uid:
                          description: UID is the Workload's.
                          type: string
                      required:
                      - uid
                      type: object
                    maxItems: 1024
                    type: array
                    x-kubernetes-list-type: atomic
                  cluster:
                    description: Cluster is the worker on which to hold nodes, or
                      absent if the Job runs on the hub.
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
                  outranks:
                    description: Outranks is the Workloads whose held nodes this one
                      may take, as it comes before them.
                    items:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  plan:
                    description: Plan is set by the worker's owner once it holds nodes,
                      and changes if they do.
                    properties:
                      until:
                        description: Until is when the last of their run times is
                          up. It is absent if one has none, or the Job is preempting.
                        format: date-time
                        type: string
                      waitsFor:
                        description: WaitsFor is the Workloads that must end first.
                        items:
                          description: |-
                            UID is a type that holds unique ID values, including UUIDs.  Because we
                            don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                            intent and helps make sure that UIDs and names do not get conflated.
                          type: string
                        maxItems: 1024
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  podSets:
                    description: PodSets gives each pod set's flavor.
                    items:
                      description: PodSetAssignment is the flavor of one pod set,
                        as it was when assigned.
                      properties:
                        count:
                          description: Count is how many pods it holds room for, once
                            that is fewer than were priced.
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
                  preempting:
                    description: |-
                      Preempting means that the Job waits only for Jobs that are stopping, or are among Candidates.
                      Otherwise it waits for any of the fleet's Jobs to end, and evicts none.
                    type: boolean
                  quotaFreed:
                    description: QuotaFreed is the last time that Jobs were stopping
                      to make room in the Job's ClusterQuotas.
                    format: date-time
                    type: string
                  time:
                    description: Time is when it was asked for, by the hub's clock.
                    format: date-time
                    type: string
                required:
                - podSets
                - time
                type: object
              notBefore:
                description: NotBefore, by the hub's clock, is the end of the backoff
                  after a failed attempt.
                format: date-time
                type: string
              outcome:
                description: Outcome is set once, by whoever sees the Job end. It
                  frees all quota, and is final.
                properties:
                  message:
                    description: Message explains Reason, or an unusual end, to the
                      Job's user.
                    type: string
                  reason:
                    description: Reason is set if the fleet, and not the Job's own
                      controller, ended it.
                    type: string
                  result:
                    description: Result is Succeeded or Failed.
                    enum:
                    - Succeeded
                    - Failed
                    type: string
                  time:
                    description: Time is when that was recorded, by the hub's clock.
                    format: date-time
                    type: string
                required:
                - result
                - time
                type: object
              phase:
                description: Phase sums up the fields below. Whoever changes those
                  writes it.
                type: string
              progress:
                description: Progress is set by the worker's owner before it takes
                  a copy back. The next copy goes on from there.
                properties:
                  cluster:
                    description: Cluster is the worker on which it last ran.
                    type: string
                  completedIndexes:
                    description: CompletedIndexes says which, for an Indexed Job.
                    type: string
                  succeeded:
                    description: Succeeded is how many there are.
                    format: int32
                    type: integer
                required:
                - cluster
                - succeeded
                type: object
              quotaWait:
                description: QuotaWait is set by the namespace's owner when a ClusterQuota
                  has had no room for the Job.
                properties:
                  flavors:
                    additionalProperties:
                      type: string
                    description: Flavors is, by pod set, those for which the Job asks
                      its quotas.
                    type: object
                  fullFlavors:
                    description: FullFlavors is set if only limits on these flavors
                      are in the way. The queue may assign others.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  message:
                    description: Message names the quota, the need and what was free.
                    type: string
                  preempting:
                    description: |-
                      Preempting is set by the queue's owner, which stops no Job for this one until there is room in
                      its quotas. That room is then held for some minutes, while the others stop.
                    type: boolean
                  reason:
                    description: Reason is ExceedsQuota or CannotPrice if no room
                      that comes free would help, and otherwise empty.
                    type: string
                  roomSince:
                    description: |-
                      RoomSince is when room came, by the hub's clock. From then the Workload may be assigned again,
                      and the room is held for it for a few seconds.
                    format: date-time
                    type: string
                required:
                - message
                type: object
              reason:
                description: |-
                  Reason is one word for why the Job waits, does not start, stops or has ended. A queue gives its own
                  once that has lasted a few seconds.
                type: string
              refusals:
                description: Refusals is the workers that have lately turned the Job
                  down, the latest last. That is no failed start.
                items:
                  description: Refusal is a worker's no to an assignment or a hold.
                  properties:
                    cause:
                      description: Cause is NoRoom, NoHold or Lacking.
                      enum:
                      - NoRoom
                      - NoHold
                      - Lacking
                      type: string
                    cluster:
                      description: Cluster names the RemoteCluster.
                      type: string
                    message:
                      description: Message is for the Job's user.
                      type: string
                    preempting:
                      description: Preempting means that it answers a hold that was.
                      type: boolean
                    until:
                      description: Until is when the worker may be asked again, by
                        the hub's clock.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - cluster
                  - until
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              spent:
                description: |-
                  Spent is the room that attempts have used and given back, the latest last. Whoever gives it back adds to it, and
                  the namespace's owner removes what its UsageLedger has counted.
                items:
                  description: SpentRoom is a time in which one attempt held room
                    in its queue.
                  properties:
                    attempt:
                      description: Attempt is the attempt's number.
                      format: int32
                      type: integer
                    from:
                      description: From is by the hub's clock.
                      format: date-time
                      type: string
                    lost:
                      description: Lost means that the attempt was evicted, and not
                        at its user's wish.
                      type: boolean
                    queue:
                      description: Queue is the ClusterQueue.
                      type: string
                    to:
                      description: To is later than From.
                      format: date-time
                      type: string
                    used:
                      description: Used is spread evenly over that time.
                      items:
                        description: ResourceHours is the use of one resource of one
                          flavor.
                        properties:
                          flavor:
                            description: Flavor is the flavor's name.
                            type: string
                          hours:
                            description: Hours is the amount times the time.
                            pattern: ^[0-9]{1,20}(\.[0-9]{1,20})?(e[-+][0-9]{2})?$
                            type: string
                          resource:
                            description: Resource is named as in its quota.
                            type: string
                        required:
                        - flavor
                        - hours
                        - resource
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - attempt
                  - from
                  - queue
                  - to
                  - used
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
