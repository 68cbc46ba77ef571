---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: workeroffers.shardfleet.dev
spec:
  group: shardfleet.dev
  names:
    kind: WorkerOffer
    listKind: WorkerOfferList
    plural: workeroffers
    singular: workeroffer
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          WorkerOffer is a hint of what fits on the worker whose RemoteCluster has the same name. Only the worker's
          owner writes it, and only replicas that have Jobs to place watch it.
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
          offer:
            description: Offer is the worker's room.
            properties:
              accepted:
                description: Accepted is the highest such number among the assignments
                  whose pods are counted.
                format: int64
                type: integer
              blind:
                description: Blind means that the worker forbids listing its Nodes,
                  so there are no groups and anything may fit.
                type: boolean
              cluster:
                description: Cluster is the UID of the RemoteCluster.
                type: string
              groups:
                description: Groups is the nodes that can take pods.
                items:
                  description: NodeGroup is nodes that are alike but for what runs
                    on them.
                  properties:
                    allocatable:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: Allocatable is what each node has when it is empty.
                      type: object
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels is those that the offer's lack.
                      type: object
                    levels:
                      description: Levels is how full the nodes are. An offer has
                        at most 128 in all.
                      items:
                        description: NodeLevel is nodes of one group that are equally
                          full.
                        properties:
                          free:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: Free is what each has free, held room included.
                            type: object
                          held:
                            description: Held is the room on each that is held for
                              waiting Jobs, whether it is free yet or not.
                            items:
                              description: HeldRoom is room on a node that is held
                                for one Workload.
                              properties:
                                amounts:
                                  additionalProperties:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                    x-kubernetes-int-or-string: true
                                  description: Amounts is how much.
                                  type: object
                                for:
                                  description: For is the Workload's UID.
                                  type: string
                                until:
                                  description: Until, if set, lets a Job that will
                                    have ended by then use the room.
                                  format: date-time
                                  type: string
                              required:
                              - for
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          nodes:
                            description: Nodes is how many.
                            format: int32
                            type: integer
                          usable:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: Usable is what each would have free if all
                              the fleet's Jobs ended.
                            type: object
                        required:
                        - nodes
                        type: object
                      maxItems: 128
                      type: array
                      x-kubernetes-list-type: atomic
                    taints:
                      description: Taints is those that keep pods off.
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
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - levels
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              hiddenLabels:
                description: HiddenLabels is the keys that are left out, as a host
                  name's is. Any node may have any value for them.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              labels:
                additionalProperties:
                  type: string
                description: Labels is those that all the nodes have.
                type: object
              missingKinds:
                description: MissingKinds is the kinds of job that the fleet queues
                  and the worker does not serve to it, as Kind.group.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              moreHidden:
                description: MoreHidden means that there are too many to list, so
                  that every key which the offer does not show is hidden.
                type: boolean
              unfit:
                description: Unfit is the shapes of Job that the worker has declined,
                  and that still do not fit, whatever Groups suggests.
                items:
                  description: UnfitShape is Jobs that are alike to placement, and
                    do not fit.
                  properties:
                    message:
                      description: Message is for their users.
                      type: string
                    shape:
                      description: Shape is a hash of what such a Job needs.
                      type: string
                  required:
                  - message
                  - shape
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
            required:
            - cluster
            type: object
        required:
        - offer
        type: object
    served: true
    storage: true
