# Code generated from api/v1alpha1 by "make generate". DO NOT EDIT.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: queues.stencil.sh
spec:
  group: stencil.sh
  names:
    categories:
    - stencil
    kind: Queue
    listKind: QueueList
    plural: queues
    singular: queue
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.parent
      name: Parent
      type: string
    - jsonPath: .spec.weight
      name: Weight
      type: integer
    - jsonPath: .spec.closed
      name: Closed
      type: boolean
    - jsonPath: .status.allocated.cpu
      name: CPU
      type: string
    - jsonPath: .status.allocated.memory
      name: Memory
      type: string
    - jsonPath: .status.allocated.nvidia\.com/gpu
      name: GPUs
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.reclaimable
      name: Reclaimable
      priority: 1
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="GuaranteeFeasible")].reason
      name: Guarantee
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Queue is a share of the cluster. Pods, PodGroups and namespaces name the
          queue that they draw on.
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
            description: QueueSpec says how much of the cluster a queue gets, and
              who may use it.
            properties:
              capability:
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
                  Capability is a hard cap on the requests of the pods in the queue and below
                  it. A resource that it leaves out is not capped. nvidia.com/gpu counts cards.
                maxProperties: 32
                type: object
              closed:
                description: Closed stops new work. What runs keeps running.
                type: boolean
              defragment:
                description: |-
                  Defragment lets Stencil move the queue's running GPU pods to other nodes, to
                  make room for work that waits. A move is an eviction. Default: the parent's, or else false.
                type: boolean
              guarantee:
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
                  Guarantee is what the queue gets whatever the others' weights. While it is
                  idle, reclaimable queues may borrow it.
                maxProperties: 32
                type: object
              minRuntime:
                description: |-
                  MinRuntime is how long the queue's work runs before other queues can
                  reclaim it or it is moved, such as 30m. Default: the parent's, or else 0.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 0s to 8760h, such as 90s, 30m or
                    1h30m
                  rule: self.matches('^(0|([0-9]{1,6}([.][0-9]+)?(h|m|s|ms))+)$')
                    && duration(self) <= duration('8760h')
              namespaceSelector:
                description: 'NamespaceSelector says which namespaces may use the
                  queue. Default: all.'
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          maxLength: 317
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .key
                        message: must be a label key
                        rule: '!format.qualifiedName().validate(self.key).hasValue()'
                      - fieldPath: .operator
                        message: must be In, NotIn, Exists or DoesNotExist
                        rule: self.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist']
                      - fieldPath: .values
                        message: must be given for In and NotIn, and only for them
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a label key
                      rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              parent:
                description: |-
                  Parent is the queue above this one, whose amounts bound this one's. Its
                  namespaceSelector, priorityClasses, reclaimPolicy, minRuntime and defragment hold here
                  too, unless this queue narrows them. Only a queue without children runs work.
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                type: string
              pools:
                description: Pools are amounts that count only on some nodes, such
                  as those with one model of GPU.
                items:
                  description: QueuePool is what a queue may have of some nodes. A
                    pod counts in every pool that selects its node, and in the queue's
                    own amounts.
                  properties:
                    capability:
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
                      description: Capability is a hard cap on those nodes.
                      maxProperties: 8
                      type: object
                    guarantee:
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
                      description: Guarantee is what the queue gets of those nodes.
                      maxProperties: 8
                      type: object
                    name:
                      description: Name tells the pool from the queue's others, in
                        status, messages and metrics.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    nodeSelector:
                      description: NodeSelector says which nodes are in the pool.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                maxLength: 317
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .key
                              message: must be a label key
                              rule: '!format.qualifiedName().validate(self.key).hasValue()'
                            - fieldPath: .operator
                              message: must be In, NotIn, Exists or DoesNotExist
                              rule: self.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist']
                            - fieldPath: .values
                              message: must be given for In and NotIn, and only for
                                them
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                && size(self.values) > 0)
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          maxProperties: 64
                          type: object
                          x-kubernetes-validations:
                          - message: every key must be a label key
                            rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                      type: object
                      x-kubernetes-map-type: atomic
                  required:
                  - name
                  - nodeSelector
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .guarantee
                    message: must not be above the pool's capability for any resource
                    rule: '!has(self.guarantee) || !has(self.capability) || self.guarantee.all(r,
                      !(r in self.capability) || (type(self.guarantee[r]) == int ?
                      quantity(''0'').add(int(self.guarantee[r])) : quantity(self.guarantee[r])).compareTo((type(self.capability[r])
                      == int ? quantity(''0'').add(int(self.capability[r])) : quantity(self.capability[r])))
                      <= 0)'
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              priorityClasses:
                description: |-
                  PriorityClasses are those that the queue's work may use. A pod with no class
                  is always allowed. If absent, pods may use any, and a PodGroup's class only
                  orders its turn.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              reclaimPolicy:
                description: |-
                  ReclaimPolicy says what the queue may take back from others by eviction.
                  Default: the parent's, or else Guarantee.
                enum:
                - Never
                - Guarantee
                - FairShare
                type: string
              reclaimable:
                default: true
                description: Reclaimable lets other queues evict this one's pods,
                  as their reclaimPolicy allows.
                type: boolean
              weight:
                default: 1
                description: Weight is the queue's share, relative to its siblings
                  that have work.
                format: int32
                maximum: 65535
                minimum: 1
                type: integer
            type: object
            x-kubernetes-validations:
            - fieldPath: .guarantee
              message: must not be above spec.capability for any resource
              rule: '!has(self.guarantee) || !has(self.capability) || self.guarantee.all(r,
                !(r in self.capability) || (type(self.guarantee[r]) == int ? quantity(''0'').add(int(self.guarantee[r]))
                : quantity(self.guarantee[r])).compareTo((type(self.capability[r])
                == int ? quantity(''0'').add(int(self.capability[r])) : quantity(self.capability[r])))
                <= 0)'
          status:
            description: QueueStatus says what a queue holds.
            properties:
              allocated:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: |-
                  Allocated sums the requests of the bound pods in the queue and below it. It
                  lags by up to the configured interval.
                type: object
              conditions:
                description: |-
                  Conditions holds GuaranteeFeasible, if the queue has a guarantee. Held,
                  OverCapability, OpenToAll and UnknownResources are there only while they are true.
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
              pools:
                description: Pools is the same for each pool, in the resources that
                  the pool names.
                items:
                  description: QueuePoolStatus says what a queue holds in one of its
                    pools.
                  properties:
                    allocated:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: ResourceList is a set of (resource name, quantity)
                        pairs.
                      type: object
                    name:
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              usage:
                description: Usage is what those pods have held over time.
                properties:
                  cpus:
                    anyOf:
                    - type: integer
                    - type: string
                    description: CPUs is the same for those.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  days:
                    description: |-
                      Days are those of the last 62 on which its own pods held GPUs or CPUs, the oldest
                      first. They leave out the queues below it, so that no hour counts twice after a move.
                    items:
                      description: DailyUsage is a queue's use on one day.
                      properties:
                        cpuSeconds:
                          format: int64
                          type: integer
                        date:
                          description: Date is in UTC, such as 2026-03-31.
                          type: string
                        gpuSeconds:
                          format: int64
                          type: integer
                      required:
                      - date
                      type: object
                    maxItems: 62
                    type: array
                    x-kubernetes-list-type: atomic
                  gpus:
                    anyOf:
                    - type: integer
                    - type: string
                    description: GPUs is how many the queue's own pods have held since,
                      of any vendor.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  recent:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Recent is the mean of what it has held with the queues
                      below it, in which the past fades with scheduler.usageHalfLife.
                    type: object
                  until:
                    description: Until is the time of that change.
                    format: date-time
                    type: string
                required:
                - until
                type: object
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name must have at most 63 characters, since pods and namespaces
            give it in a label
          optionalOldSelf: true
          rule: oldSelf.hasValue() || size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
