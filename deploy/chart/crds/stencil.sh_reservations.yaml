# Code generated from api/v1alpha1 by "make generate". DO NOT EDIT.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: reservations.stencil.sh
spec:
  group: stencil.sh
  names:
    categories:
    - stencil
    kind: Reservation
    listKind: ReservationList
    plural: reservations
    singular: reservation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kind
      name: Kind
      type: string
    - jsonPath: .spec.owner.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.owner.name
      name: Owner
      type: string
    - jsonPath: .spec.queue
      name: Queue
      type: string
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.start
      name: Start
      priority: 1
      type: string
    - jsonPath: .spec.schedulerName
      name: Scheduler
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Reservation records room that a scheduler holds for a pod or a gang. Only the
          scheduler's leader writes it, for its successor and for the commands that
          explain a wait. To end a reservation, delete its owner.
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
            description: ReservationSpec says what is held, for whom, and until when.
            properties:
              kind:
                description: Kind says why the room is held.
                enum:
                - Starvation
                - MinResources
                type: string
              owner:
                description: Owner is the Pod or PodGroup that may use the room.
                properties:
                  apiGroup:
                    description: APIGroup is empty for a Pod.
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                  uid:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                required:
                - kind
                - name
                - namespace
                - uid
                type: object
              priority:
                description: Priority is the owner's.
                format: int32
                type: integer
              queue:
                description: Queue is the owner's.
                type: string
              quotaOnly:
                description: |-
                  QuotaOnly is set while the owner waits for its queue's cap. The amounts
                  are then held under that cap, and the nodes stay open to all.
                type: boolean
              rooms:
                description: Rooms are what is held.
                items:
                  description: ReservedRoom is an amount on one node.
                  properties:
                    node:
                      type: string
                    pods:
                      description: |-
                        Pods are those of the owner's namespace that the room is for. It has none
                        if they are yet to be created.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    resources:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: ResourceList is a set of (resource name, quantity)
                        pairs.
                      type: object
                  required:
                  - node
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              schedulerName:
                description: SchedulerName is the Stencil instance that holds the
                  room.
                type: string
              since:
                description: Since is when the owner began to wait, or for MinResources
                  when the room was set aside.
                format: date-time
                type: string
              start:
                description: |-
                  Start is when the owner is expected to start. It is absent while a pod
                  in the way has no expected end, and for MinResources.
                format: date-time
                type: string
              until:
                description: Until is when the reservation ends, unless it makes progress
                  first. It may lag by some minutes.
                format: date-time
                type: string
            required:
            - kind
            - owner
            - priority
            - queue
            - rooms
            - schedulerName
            - since
            - until
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
