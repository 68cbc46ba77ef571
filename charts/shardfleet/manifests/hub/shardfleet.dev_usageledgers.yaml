---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: usageledgers.shardfleet.dev
spec:
  group: shardfleet.dev
  names:
    kind: UsageLedger
    listKind: UsageLedgerList
    plural: usageledgers
    singular: usageledger
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .usage.countedUntil
      name: Counted Until
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          UsageLedger is what the queued Jobs of the namespace with the same name have used. Only that
          namespace's owner writes it. It outlasts the namespace, and goes 90 days after the last use.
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
          lostAttempts:
            description: LostAttempts is the attempts that have been counted as lost
              and are still on their Workloads, each as UID/attempt.
            items:
              type: string
            maxItems: 1024
            type: array
            x-kubernetes-list-type: atomic
          metadata:
            type: object
          usage:
            description: Usage is the hours.
            properties:
              countedUntil:
                description: CountedUntil, by the hub's clock, is the time before
                  which all use is in Series.
                format: date-time
                type: string
              series:
                description: Series has an entry for each resource of each flavor
                  of each ClusterQueue that was used.
                items:
                  description: UsageSeries is the use of one resource. Past 96 series,
                    further ones have no queue or flavor.
                  properties:
                    days:
                      description: Days is those with any use, the latest last.
                      items:
                        description: UsageDay is one day's use.
                        properties:
                          borrowed:
                            description: Borrowed was beyond it.
                            pattern: ^[0-9]{1,20}(\.[0-9]{1,20})?(e[-+][0-9]{2})?$
                            type: string
                          date:
                            description: Date is the day in UTC, such as 2026-01-31.
                            type: string
                          lost:
                            description: Lost is the part of both that went to attempts
                              which were evicted.
                            pattern: ^[0-9]{1,20}(\.[0-9]{1,20})?(e[-+][0-9]{2})?$
                            type: string
                          own:
                            description: Own was within the queue's quota.
                            pattern: ^[0-9]{1,20}(\.[0-9]{1,20})?(e[-+][0-9]{2})?$
                            type: string
                        required:
                        - date
                        type: object
                      maxItems: 90
                      type: array
                      x-kubernetes-list-type: atomic
                    flavor:
                      description: Flavor is one of that queue's.
                      type: string
                    queue:
                      description: Queue is the ClusterQueue.
                      type: string
                    resource:
                      description: Resource is named as in the flavor's quota.
                      type: string
                  required:
                  - days
                  type: object
                maxItems: 144
                type: array
                x-kubernetes-list-type: atomic
            required:
            - countedUntil
            type: object
        required:
        - usage
        type: object
    served: true
    storage: true
    subresources: {}
