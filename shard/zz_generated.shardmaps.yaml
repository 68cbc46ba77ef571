---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: shardmaps.shardfleet.dev
spec:
  group: shardfleet.dev
  names:
    categories:
    - shardfleet
    kind: ShardMap
    listKind: ShardMapList
    plural: shardmaps
    singular: shardmap
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.epoch
      name: Epoch
      type: integer
    - jsonPath: .spec.coordinator
      name: Coordinator
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ShardMap says which replica owns each of a fleet's 1,024 partitions. It has the fleet's name, and
          only the coordinator writes it.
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
            description: Spec is the current assignment.
            properties:
              coordinator:
                description: Coordinator is the replica that holds the coordinator's
                  role.
                maxLength: 253
                type: string
              crashes:
                description: Crashes lists the replicas that have lately died or lost
                  their Lease while they had partitions.
                items:
                  description: CrashRecord counts one replica's recent deaths.
                  properties:
                    count:
                      description: Count is how often it has died, each time soon
                        after the last.
                      format: int32
                      type: integer
                    name:
                      description: Name is the name of the replica.
                      maxLength: 253
                      type: string
                    partitions:
                      description: Partitions is what it owned or was warming the
                        last time.
                      maxLength: 4096
                      pattern: ^([0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*)?$
                      type: string
                  required:
                  - count
                  - name
                  - partitions
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              epoch:
                description: Epoch rises with every change.
                format: int64
                minimum: 1
                type: integer
              shards:
                description: Shards has an entry for each replica.
                items:
                  description: Shard is the partitions of one replica.
                  properties:
                    epoch:
                      description: Epoch is the epoch in which this entry last changed.
                        Older acknowledgements do not count.
                      format: int64
                      type: integer
                    heldBack:
                      description: HeldBack is true while a replica that keeps dying
                        must show that it stays up. It has no partitions meanwhile.
                      type: boolean
                    incarnation:
                      description: Incarnation is the holder of that Lease. The entry
                        means nothing to any other holder.
                      maxLength: 253
                      type: string
                    name:
                      description: Name is the name of the replica and of its Lease.
                      maxLength: 253
                      type: string
                    owned:
                      description: Owned is the partitions for which the replica may
                        write.
                      maxLength: 4096
                      pattern: ^([0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*)?$
                      type: string
                    releasing:
                      description: Releasing is the partitions that the replica must
                        give up. Nobody owns them until it has.
                      maxLength: 4096
                      pattern: ^([0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*)?$
                      type: string
                    warming:
                      description: Warming is the partitions whose caches the replica
                        should fill, as it will own them next.
                      maxLength: 4096
                      pattern: ^([0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*)?$
                      type: string
                  required:
                  - epoch
                  - incarnation
                  - name
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              suspects:
                description: |-
                  Suspects is the partitions with which two or more of those replicas died. A key in one of
                  them may be killing its owners.
                maxLength: 4096
                pattern: ^([0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*)?$
                type: string
            required:
            - coordinator
            - epoch
            type: object
            x-kubernetes-validations:
            - message: every change must raise the epoch
              rule: self == oldSelf || self.epoch > oldSelf.epoch
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
