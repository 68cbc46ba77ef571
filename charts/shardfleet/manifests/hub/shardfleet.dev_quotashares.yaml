---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: quotashares.shardfleet.dev
spec:
  group: shardfleet.dev
  names:
    categories:
    - shardfleet
    kind: QuotaShare
    listKind: QuotaShareList
    plural: quotashares
    shortNames:
    - qshare
    singular: quotashare
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.used
      name: Used
      type: string
    - jsonPath: .status.total
      name: Total
      type: string
    - jsonPath: .status.hard
      name: Limit
      type: string
    - jsonPath: .status.waitingPods
      name: Waiting
      type: integer
    - jsonPath: .spec.granted
      name: Granted
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          QuotaShare is one namespace's part in the ClusterQuota of the same name, and the tenant's view of
          that quota. Only the fleet writes it. Status is no subresource, so one resourceVersion orders
          grants and their use.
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
            description: Spec is what the namespace may use.
            properties:
              granted:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Granted is what the namespace may use and reserve in
                  all. Only the quota's owner raises it.
                type: object
              nativeRevision:
                description: NativeRevision rises when the part of Granted that the
                  managed ResourceQuota enforces changes.
                format: int64
                type: integer
              quotaUID:
                description: QuotaUID tells the quota from an earlier one of the same
                  name.
                type: string
                x-kubernetes-validations:
                - message: quotaUID is immutable
                  rule: self == oldSelf
            required:
            - quotaUID
            type: object
          status:
            description: Status is what it uses and wants.
            properties:
              claimsVersion:
                description: ClaimsVersion is the same for ResourceClaims, under a
                  quota that charges them.
                type: string
              hard:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Hard is the quota's limits.
                type: object
              nativeHard:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: |-
                  NativeHard is the most that the managed ResourceQuota may be allowing. It follows Granted up at
                  once, and down when the lower limit has taken effect.
                type: object
              podsVersion:
                description: PodsVersion is the newest resourceVersion of any pod
                  counted so far. No older view may count again.
                type: string
              quotaGeneration:
                description: QuotaGeneration is the generation of the quota by which
                  Used was counted.
                format: int64
                type: integer
              reservations:
                description: Reservations is the objects that are being admitted and
                  are not yet in Used.
                items:
                  description: Reservation is room kept for one version of one object.
                  properties:
                    cost:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: Cost is the room.
                      type: object
                    resourceVersion:
                      description: ResourceVersion is the version that was priced,
                        and the only one that may be admitted.
                      type: string
                    uid:
                      description: UID identifies the object.
                      type: string
                  required:
                  - cost
                  - resourceVersion
                  - uid
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - uid
                x-kubernetes-list-type: map
              state:
                description: State says how far the namespace has come with QuotaGeneration.
                enum:
                - Counted
                - Gated
                - Bypassed
                type: string
              total:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Total is what all the quota's namespaces use. It lags
                  the more, the more namespaces there are.
                type: object
              used:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Used is what this namespace uses.
                type: object
              waitingPods:
                description: WaitingPods is how many pods here that the quota would
                  charge are at the gate, or in Jobs that wait for it.
                format: int32
                type: integer
              wanted:
                description: Wanted is the front of the namespace's queue, in order.
                items:
                  description: Want asks for room.
                  properties:
                    cost:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: Cost is the room.
                      type: object
                    created:
                      description: Created comes second, oldest first.
                      format: date-time
                      type: string
                    priority:
                      description: Priority comes first in the order, highest first.
                      format: int32
                      type: integer
                    rest:
                      description: Rest marks the sum of many pods, ordered as the
                        first of them.
                      type: boolean
                  required:
                  - cost
                  - created
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              workloadsVersion:
                description: WorkloadsVersion is the same for QueuedWorkloads.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
