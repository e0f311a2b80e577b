# Code generated from api/v1alpha1 by "make generate". DO NOT EDIT.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: podgroups.stencil.sh
spec:
  group: stencil.sh
  names:
    categories:
    - stencil
    kind: PodGroup
    listKind: PodGroupList
    plural: podgroups
    shortNames:
    - gang
    - gangs
    singular: podgroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.minMember
      name: Minimum
      type: integer
    - jsonPath: .spec.queue
      name: Queue
      type: string
    - jsonPath: .status.conditions[?(@.type=="Scheduled")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Scheduled")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PodGroup is a gang: pods that are bound together or not at all. A pod joins
          it with the label stencil.sh/pod-group.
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
            description: PodGroupSpec says what a gang needs.
            properties:
              minMember:
                description: |-
                  MinMember is how many pods must fit at once before any is bound. Members
                  that are running or have succeeded count toward it.
                format: int32
                minimum: 1
                type: integer
              minResources:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  maxLength: 32
                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                  - message: must not be negative
                    rule: 'type(self) == int ? self >= 0 : !self.startsWith(''-'')'
                description: |-
                  MinResources is what the gang needs in all. It starts only once its
                  queue's capability has that much left.
                maxProperties: 32
                type: object
              priorityClassName:
                description: |-
                  PriorityClassName orders the gang's turn in its queue. Default: its members'
                  highest. It counts for preemption only if the queue lists the class.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be the name of a PriorityClass: lower-case letters,
                    digits, ''-'' and ''.'''
                  rule: self == '' || !format.dns1123Subdomain().validate(self).hasValue()
              queue:
                description: |-
                  Queue is the queue of all members. It cannot be changed. Default: the one
                  that their stencil.sh/queue label or their namespace's names.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be the name of a Queue: lower-case letters, digits,
                    ''-'' and ''.'''
                  rule: self == '' || !format.dns1123Subdomain().validate(self).hasValue()
              topologyKey:
                description: TopologyKey is a node label. All members go to nodes
                  with one value of it.
                maxLength: 317
                type: string
                x-kubernetes-validations:
                - message: must be a label key, such as topology.kubernetes.io/zone
                  rule: self == '' || !format.qualifiedName().validate(self).hasValue()
            required:
            - minMember
            type: object
            x-kubernetes-validations:
            - fieldPath: .queue
              message: cannot be changed; create a new PodGroup instead
              rule: '(has(self.queue) ? self.queue : "") == (has(oldSelf.queue) ?
                oldSelf.queue : "")'
          status:
            description: PodGroupStatus changes only when its meaning does, so it
              holds no pod counts.
            properties:
              conditions:
                description: Conditions holds one condition, Scheduled.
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
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              phase:
                description: Phase is where the gang is in its life.
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must have at most 63 characters, since pods give
            it in a label
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
