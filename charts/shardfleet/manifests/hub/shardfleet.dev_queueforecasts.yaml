---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: queueforecasts.shardfleet.dev
spec:
  group: shardfleet.dev
  names:
    kind: QueueForecast
    listKind: QueueForecastList
    plural: queueforecasts
    singular: queueforecast
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          QueueForecast is where the waiting Jobs of the ClusterQueue of the same name stand. It names no Job and no
          namespace, so every user may get it. Only the queue's owner writes it, and no decision rests on it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          forecast:
            description: Forecast is the order of the Jobs, and when they should start.
            properties:
              line:
                description: Line has a ticket for each of the first 32,768, in order.
                  A ticket is a hash of a Workload's UID and attempt.
                items:
                  type: string
                maxItems: 32768
                type: array
                x-kubernetes-list-type: atomic
              starts:
                description: Starts has at most 1,024 of those Jobs, by position.
                items:
                  description: ForecastStart is when one Job should be admitted.
                  properties:
                    position:
                      description: Position is its place in the line, from 1.
                      format: int32
                      type: integer
                    time:
                      description: Time is by the hub's clock.
                      format: date-time
                      type: string
                    untimed:
                      description: Untimed means that Jobs whose end is not known
                        hold room until then. They are taken to go on.
                      type: boolean
                  required:
                  - position
                  - time
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-type: atomic
              unknown:
                description: Unknown is why the others have no start.
                type: string
              waiting:
                description: Waiting is how many Jobs wait.
                format: int32
                type: integer
            required:
            - waiting
            type: object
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
        required:
        - forecast
        type: object
    served: true
    storage: true
