---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: remoteclusters.shardfleet.dev
spec:
  group: shardfleet.dev
  names:
    categories:
    - shardfleet
    kind: RemoteCluster
    listKind: RemoteClusterList
    plural: remoteclusters
    singular: remotecluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Active")].status
      name: Active
      type: string
    - jsonPath: .status.conditions[?(@.type=="Active")].reason
      name: Reason
      type: string
    - jsonPath: .status.summary.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.shard
      name: Shard
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="TokenRenewed")].status
      name: Token Renewed
      priority: 1
      type: string
    - jsonPath: .status.clusterID
      name: Cluster ID
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Active")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'RemoteCluster joins a worker to the fleet. The worker runs no
          agent: a kubeconfig is enough.'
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
            description: Spec says how to reach the worker.
            properties:
              autoscaling:
                description: |-
                  Autoscaling says that the worker adds nodes for pods that do not fit. Jobs are then placed there
                  whatever nodes it has now.
                type: boolean
              deletionPolicy:
                default: Wait
                description: |-
                  DeletionPolicy says what becomes of running Jobs when the RemoteCluster is deleted: Wait lets them
                  finish, Evict requeues them, and Orphan leaves their copies and fails them on the hub. It may be
                  changed during a deletion, whose progress the condition Drained reports.
                enum:
                - Wait
                - Evict
                - Orphan
                type: string
              evict:
                description: Evict takes the worker's Jobs back into their queues,
                  which costs them no attempt. It needs Unschedulable.
                type: boolean
              kubeConfig:
                description: |-
                  KubeConfig says where the worker's kubeconfig is. Its current context is used, and a change
                  takes effect without a restart. Without it, the worker is not Active.
                properties:
                  path:
                    description: |-
                      Path names a file that every replica has inside its --kubeconfig-dir. It is absolute, or
                      relative to that folder.
                    maxLength: 1024
                    minLength: 1
                    type: string
                  renewToken:
                    description: |-
                      RenewToken has the fleet replace the service account's token in the Secret before it expires.
                      The account needs the right to create its own tokens. The condition TokenRenewed reports on it.
                    type: boolean
                  secretName:
                    description: SecretName names a Secret in the fleet's namespace,
                      with the kubeconfig under the key "kubeconfig".
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of secretName and path
                  rule: has(self.secretName) != has(self.path)
                - message: renewToken needs secretName
                  rule: has(self.secretName) || !has(self.renewToken) || !self.renewToken
              unschedulable:
                description: Unschedulable keeps further Jobs from being placed on
                  the worker. Those that are there stay.
                type: boolean
              virtualNode:
                description: VirtualNode, even if empty, gives the hub a Node named
                  shardfleet-<name> that shows the worker.
                properties:
                  excludedLabelsRegexp:
                    description: |-
                      ExcludedLabelsRegexp keeps off the Node each of the worker's labels whose "key=value", as the
                      worker spells it, it matches anywhere, in RE2 syntax. If it does not compile, all are kept off.
                    maxLength: 1024
                    type: string
                type: object
            type: object
            x-kubernetes-validations:
            - message: 'evict needs unschedulable: to end a drain, unset both, as
                shardfleet uncordon does'
              rule: '!has(self.evict) || !self.evict || has(self.unschedulable) &&
                self.unschedulable'
          status:
            description: Status is what the replica that owns the worker last saw.
            properties:
              clusterID:
                description: |-
                  ClusterID is the UID of the kube-system namespace in the cluster that was last reached. Of the
                  RemoteClusters that share an ID, only the oldest is Active.
                type: string
              collection:
                description: Collection is absent unless the worker has copies that
                  the hub has no record of.
                properties:
                  givenUp:
                    description: |-
                      GivenUp means that the fleet gave up copies while the worker was lost, and so expects to find
                      unclaimed ones on its return.
                    type: boolean
                  incident:
                    description: Incident is set while the brake holds. It is new
                      each time.
                    maxLength: 64
                    type: string
                  unclaimed:
                    description: |-
                      Unclaimed names up to 500 of them as namespace/name, first those that have a namesake on the hub.
                      Such a Job is placed on no other worker.
                    items:
                      maxLength: 317
                      type: string
                    maxItems: 500
                    type: array
                    x-kubernetes-list-type: atomic
                  unclaimedCount:
                    description: UnclaimedCount is how many copies the brake holds.
                    format: int32
                    type: integer
                type: object
              conditions:
                description: |-
                  Conditions holds Active, whose reason is Connected, Connecting, BadKubeConfig, UnsafeKubeConfig,
                  CredentialsRefused, PermissionDenied, Unreachable, DuplicateCluster or HubCluster.
                  Summarized says whether the worker's Nodes can be read, and NodePublished whether the hub has the
                  virtual node that the spec asks for. TokenRenewed says whether the last renewal of the token succeeded.
                  DeletionsAccepted is false while the worker refuses a deletion. PodsCounted says whether its Pods can be watched.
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
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              configs:
                description: 'Configs is what the worker has of each config type:
                  of the first 64, by name.'
                items:
                  description: AppliedConfig is what one worker has of one config
                    type.
                  properties:
                    error:
                      description: Error says why the worker does not have what it
                        should.
                      type: string
                    hash:
                      description: Hash identifies that config.
                      type: string
                    source:
                      description: 'Source is the target whose config the worker has:
                        its name, or "namespace/name".'
                      type: string
                    type:
                      description: Type is "resource.group", which is also the name
                        of the ConfigMap.
                      maxLength: 253
                      type: string
                  required:
                  - type
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedSecretVersion:
                description: |-
                  ObservedSecretVersion is the resourceVersion of the Secret that Active speaks of. It is set only
                  with renewToken.
                maxLength: 128
                type: string
              origin:
                description: Origin is the value of the origin label on this hub's
                  objects there, as of the last connection.
                maxLength: 63
                type: string
              shard:
                description: Shard is the replica that owns the worker.
                maxLength: 253
                type: string
              summary:
                description: |-
                  Summary describes the worker's Nodes as last seen. It is absent until they have been listed, and
                  while the worker forbids that.
                properties:
                  allocatable:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Allocatable is the sum over the schedulable nodes.
                    type: object
                  capacity:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      Capacity is the sum over all nodes. Of more than 64 resources, Kubernetes' own come first, and
                      then the others by name.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: 'Labels is those that every node has with the same
                      value: the first 256 by key.'
                    maxProperties: 256
                    type: object
                  largestNodes:
                    description: |-
                      LargestNodes is the shapes of the schedulable nodes that no other node exceeds. A pod that fits
                      some node fits one of these. Of more than 16, the most alike are merged into one that covers both.
                    items:
                      description: NodeShape is the size of one node.
                      properties:
                        allocatable:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: Allocatable is what the node offers when it
                            is empty.
                          type: object
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  nodes:
                    description: Nodes counts them all.
                    format: int32
                    type: integer
                  schedulableNodes:
                    description: SchedulableNodes counts those that are Ready and
                      not cordoned.
                    format: int32
                    type: integer
                required:
                - nodes
                - schedulableNodes
                type: object
              usage:
                description: Usage is what is used and free there. It lags by up to
                  5 seconds for devices, and 30 for the rest.
                properties:
                  free:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Free is the rest.
                    type: object
                  held:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Held is idle, and kept for waiting Jobs.
                    type: object
                  used:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Used is what pods request, whoever made them, and
                      what accepted Jobs are about to.
                    type: object
                type: object
              virtualNode:
                description: VirtualNode is the worker's Node on the hub, once it
                  has been made.
                properties:
                  cordoned:
                    description: |-
                      Cordoned is set while the Node is. No Job is then placed on the worker. A Node that is
                      deleted and made again keeps its cordon.
                    type: boolean
                  draining:
                    description: |-
                      Draining is set while the Node is cordoned and its placeholder pod is being evicted. The worker's Jobs are
                      then taken back into their queues.
                    type: boolean
                  name:
                    description: Name is the Node's.
                    maxLength: 253
                    type: string
                required:
                - name
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'the name must fit in a label value: at most 63 characters'
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
