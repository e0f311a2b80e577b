# Code generated from deploy/chart by "make generate". DO NOT EDIT.
---
# Code generated from api/v1alpha1 by "make generate". DO NOT EDIT.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodeshards.stencil.sh
spec:
  group: stencil.sh
  names:
    categories:
    - stencil
    kind: NodeShard
    listKind: NodeShardList
    plural: nodeshards
    shortNames:
    - shard
    - shards
    singular: nodeshard
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schedulerName
      name: Scheduler
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .spec.minNodes
      name: Min
      type: integer
    - jsonPath: .spec.maxNodes
      name: Max
      type: integer
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .status.conditions[?(@.type=="MinimumMet")].reason
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="MinimumMet")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeShard gives one scheduler nodes of its own. The nodes that it owns carry
          its name in the label stencil.sh/shard.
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
            description: NodeShardSpec says which nodes a shard asks for.
            properties:
              maxNodes:
                description: 'MaxNodes is the most nodes that the shard owns. Default:
                  no limit.'
                format: int32
                minimum: 0
                type: integer
              minNodes:
                description: |-
                  MinNodes is met for every shard before any gets more. If too few nodes are
                  in range, others that match the selector make up the number.
                format: int32
                minimum: 0
                type: integer
              nodeSelector:
                description: 'NodeSelector says which nodes the shard may own at all.
                  Default: all.'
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
              preferWarm:
                description: PreferWarm has the shard take warm nodes before others.
                type: boolean
              priority:
                description: 'Priority orders the shards: the higher one chooses first.'
                format: int32
                type: integer
              schedulerName:
                description: |-
                  SchedulerName is the scheduler that places pods on the shard's nodes: a
                  Stencil instance, or another product.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: 'must be the name of a scheduler: lower-case letters, digits,
                    ''-'' and ''.'''
                  rule: '!format.dns1123Subdomain().validate(self).hasValue()'
              utilization:
                additionalProperties:
                  description: UtilizationRange is a share of what a node can allocate,
                    in percent. Both ends belong to it.
                  properties:
                    max:
                      description: 'Max is the upper end. Default: 100.'
                      format: int32
                      maximum: 100
                      minimum: 0
                      type: integer
                    min:
                      description: 'Min is the lower end. Default: 0.'
                      format: int32
                      maximum: 100
                      minimum: 0
                      type: integer
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .min
                    message: must not be above max
                    rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                description: |-
                  Utilization asks for nodes whose pods request this share of each named
                  resource. A node that has none of a resource is outside its range.
                maxProperties: 16
                type: object
                x-kubernetes-validations:
                - message: each key must be the name of a resource, such as cpu or
                    nvidia.com/gpu
                  rule: self.all(name, name.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$'))
            required:
            - schedulerName
            type: object
            x-kubernetes-validations:
            - fieldPath: .minNodes
              message: must not be above spec.maxNodes
              rule: '!has(self.minNodes) || !has(self.maxNodes) || self.minNodes <=
                self.maxNodes'
          status:
            description: NodeShardStatus says what a shard owns. It lists no nodes,
              so it does not grow with the cluster.
            properties:
              conditions:
                description: Conditions holds one condition, MinimumMet.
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
              nodes:
                description: Nodes is the number of nodes that carry the shard's label.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must have at most 63 characters, since nodes give
            it in a label
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
---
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
              expectedMembers:
                description: |-
                  ExpectedMembers is how many pods the gang will have, where that is above its
                  minimum. A topology domain that has room for them all comes first.
                format: int32
                minimum: 0
                type: integer
              minMember:
                description: |-
                  MinMember is how many pods must fit at once before any is bound. Members
                  that are running or have succeeded count toward it. If the roles' minimums
                  add up to more, that sum counts.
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
              roles:
                description: |-
                  Roles are parts of the gang, each with a minimum of its own. A pod names
                  its role with the label stencil.sh/role.
                items:
                  description: Role is a part of a gang.
                  properties:
                    deferred:
                      description: Deferred are members that are created only once
                        others are bound.
                      properties:
                        count:
                          description: Count is how many of the role's minMember they
                            are.
                          format: int32
                          maximum: 10000
                          minimum: 1
                          type: integer
                        template:
                          description: Template is what they will be like. Only what
                            decides their nodes is read.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - count
                      - template
                      type: object
                    minMember:
                      description: MinMember is how many of the gang's minimum must
                        have this role.
                      format: int32
                      minimum: 0
                      type: integer
                    name:
                      description: Name is the value of the members' label stencil.sh/role.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    sliceSize:
                      description: |-
                        SliceSize divides the role into slices of that many consecutive ranks.
                        A slice starts whole or not at all.
                      format: int32
                      minimum: 1
                      type: integer
                    sliceTopology:
                      description: SliceTopology says how close together the members
                        of each slice have to be.
                      properties:
                        preferred:
                          description: Preferred is a level at which the pods take
                            one domain, or else as few as they can.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label key, such as topology.kubernetes.io/zone
                            rule: self == '' || !format.qualifiedName().validate(self).hasValue()
                        required:
                          description: 'Required is the widest level: the pods go
                            to one of its domains, or wait.'
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label key, such as topology.kubernetes.io/zone
                            rule: self == '' || !format.qualifiedName().validate(self).hasValue()
                      type: object
                    topology:
                      description: Topology says how close together the role's members
                        have to be.
                      properties:
                        preferred:
                          description: Preferred is a level at which the pods take
                            one domain, or else as few as they can.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label key, such as topology.kubernetes.io/zone
                            rule: self == '' || !format.qualifiedName().validate(self).hasValue()
                        required:
                          description: 'Required is the widest level: the pods go
                            to one of its domains, or wait.'
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label key, such as topology.kubernetes.io/zone
                            rule: self == '' || !format.qualifiedName().validate(self).hasValue()
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .sliceSize
                    message: must divide the role's minMember
                    rule: '!has(self.sliceSize) || !has(self.minMember) || self.minMember
                      % self.sliceSize == 0'
                  - fieldPath: .sliceSize
                    message: sliceTopology needs it
                    reason: FieldValueRequired
                    rule: '!has(self.sliceTopology) || has(self.sliceSize)'
                  - fieldPath: .deferred.count
                    message: must be at most the role's minMember
                    rule: '!has(self.deferred) || has(self.minMember) && self.deferred.count
                      <= self.minMember'
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              shortfallPolicy:
                description: |-
                  ShortfallPolicy is what becomes of a gang that has started, and then stays
                  below its minimum. Default: Wait.
                enum:
                - Wait
                - Restart
                type: string
              topology:
                description: Topology says how close together all members have to
                  be.
                properties:
                  preferred:
                    description: Preferred is a level at which the pods take one domain,
                      or else as few as they can.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label key, such as topology.kubernetes.io/zone
                      rule: self == '' || !format.qualifiedName().validate(self).hasValue()
                  required:
                    description: 'Required is the widest level: the pods go to one
                      of its domains, or wait.'
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label key, such as topology.kubernetes.io/zone
                      rule: self == '' || !format.qualifiedName().validate(self).hasValue()
                type: object
              topologyKey:
                description: TopologyKey means the same as topology.required.
                maxLength: 317
                type: string
                x-kubernetes-validations:
                - message: must be a label key, such as topology.kubernetes.io/zone
                  rule: self == '' || !format.qualifiedName().validate(self).hasValue()
            type: object
            x-kubernetes-validations:
            - fieldPath: .queue
              message: cannot be changed; create a new PodGroup instead
              rule: '(has(self.queue) ? self.queue : "") == (has(oldSelf.queue) ?
                oldSelf.queue : "")'
            - fieldPath: .minMember
              message: give it, or the minMember of a role
              reason: FieldValueRequired
              rule: has(self.minMember) || has(self.roles) && self.roles.exists(r,
                has(r.minMember) && r.minMember > 0)
            - fieldPath: .topologyKey
              message: means the same as topology.required, so the two must agree
              rule: '!has(self.topologyKey) || size(self.topologyKey) == 0 || !has(self.topology)
                || !has(self.topology.required) || self.topology.required == self.topologyKey'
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
---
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
---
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
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: stencil-non-preempting
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
value: 1000000000
preemptionPolicy: Never
description: For Stencil's own pods, which other pods wait for. They go first, and evict nobody.
---
apiVersion: v1
kind: Namespace
metadata:
  name: stencil-system
  labels:
    app.kubernetes.io/name: stencil
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: stencil-system
  name: stencil
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: stencil
      app.kubernetes.io/instance: stencil
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: stencil-system
  name: stencil
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
---
apiVersion: v1
kind: Secret
metadata:
  namespace: stencil-system
  name: stencil-arbiter
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: stencil-system
  name: stencil
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
data:
  config.yaml: |
    apiVersion: config.stencil.sh/v1alpha1
    kind: Configuration
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:arbiter
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [stencil-arbiter]
    verbs: [list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:metrics-server
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  # Asking the API server who a scraper is, and whether it may read.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:metrics-reader
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:workload-groups
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - apiGroups: [stencil.sh]
    resources: [podgroups]
    verbs: [create, patch, delete]
  - apiGroups: [stencil.sh]
    resources: [podgroups/status]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:gang-status
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - apiGroups: [stencil.sh]
    resources: [podgroups/status, queues/status]
    verbs: [patch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups/status]
    verbs: [patch]
---
# Those who may run workloads in a namespace may write its PodGroups.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:aggregate-to-edit
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [stencil.sh]
    resources: [podgroups]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:aggregate-to-view
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [stencil.sh]
    resources: [podgroups, queues, nodeshards, reservations]
    verbs: [get, list, watch]
---
# Bound to nobody: it is for those who divide the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:editor
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - apiGroups: [stencil.sh]
    resources: [podgroups, queues, nodeshards]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:live-rules
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    resourceNames: [stencil-guard-gpu-cards, stencil-guard-usable-queue]
    verbs: [create, patch, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:nodes
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  # The GPU lock, and handing a node from one shard to another. A guard allows nothing else.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:scheduler
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  # The cluster's state, and what selects, owns or protects pods.
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, services, replicationcontrollers]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  # Gangs and queues, in each API that has them.
  - apiGroups: [stencil.sh, scheduling.volcano.sh]
    resources: [podgroups, queues]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [list, watch]
  # The workloads of operators, for their gangs.
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs, mpijobs]
    verbs: [get, list, watch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, list, watch]
  - apiGroups: [ray.io]
    resources: [rayclusters, rayjobs]
    verbs: [get, list, watch]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [get, list, watch]
  # Recording reservations.
  - apiGroups: [stencil.sh]
    resources: [reservations]
    verbs: [list, watch, create, update, delete]
  # Keeping to a shard.
  - apiGroups: [stencil.sh]
    resources: [nodeshards]
    verbs: [get, list, watch]
  # Placing pods, and saying why they wait.
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch, update]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch, update]
  # Quotas on shared GPUs.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  # Preemption.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # Volumes.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get, list, watch, patch, update]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [get, list, watch]
  # Dynamic resource allocation. A claim made for an extended resource is owned by its pod.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status]
    verbs: [get, list, watch, patch, update]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/binding]
    verbs: [patch, update]
  - apiGroups: [""]
    resources: [pods/finalizers]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:shards
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - apiGroups: [stencil.sh]
    resources: [nodeshards]
    verbs: [list, watch]
  - apiGroups: [stencil.sh]
    resources: [nodeshards/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:volcano-status
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  # Bound only with gangs.writeVolcanoStatus. Volcano's PodGroup has no status subresource.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups, queues/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:volcano-shards
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  # Bound only with shards.volcanoSchedulers.
  - apiGroups: [shard.volcano.sh]
    resources: [nodeshards]
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:webhook
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # Reading the rules, and publishing the CA of a built-in certificate.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [stencil-webhook]
    verbs: [list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stencil:arbiter
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stencil:arbiter
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stencil:metrics-server
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stencil:metrics-server
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stencil:workload-groups
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stencil:workload-groups
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stencil:gang-status
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stencil:gang-status
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stencil:live-rules
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stencil:live-rules
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stencil:nodes
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stencil:nodes
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stencil:scheduler
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stencil:scheduler
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stencil:shards
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stencil:shards
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stencil:webhook
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stencil:webhook
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: stencil-system
  name: stencil:arbiter-certificate
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [stencil-arbiter]
    verbs: [list, watch, get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: stencil-system
  name: stencil:leader-election
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: stencil-system
  name: stencil:webhook-certificate
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [stencil-webhook]
    verbs: [list, watch, get, update]
  # RBAC cannot limit a creation to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: stencil-system
  name: stencil:arbiter-certificate
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: stencil:arbiter-certificate
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: stencil-system
  name: stencil:leader-election
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: stencil:leader-election
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: stencil-system
  name: stencil:webhook-certificate
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: stencil:webhook-certificate
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: v1
kind: Service
metadata:
  namespace: stencil-system
  name: stencil-arbiter
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  selector:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
apiVersion: v1
kind: Service
metadata:
  namespace: stencil-system
  name: stencil-metrics
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
---
apiVersion: v1
kind: Service
metadata:
  namespace: stencil-system
  name: stencil-webhook
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  selector:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: stencil-system
  name: stencil
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 1
      maxSurge: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: stencil
      app.kubernetes.io/instance: stencil
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: stencil
        app.kubernetes.io/name: stencil
      annotations:
        checksum/config: 44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a
    spec:
      serviceAccountName: stencil
      priorityClassName: "stencil-non-preempting"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: stencil
          image: "registry.example.com/stencil:v0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - run
            - --scheduler-name=stencil
            - --config=/etc/stencil/config.yaml
            - --health-address=:8081
            - --metrics-address=:8443
            - --log-format=json
            - --v=0
          ports:
            - name: health
              containerPort: 8081
            - name: metrics
              containerPort: 8443
            - name: webhook
              containerPort: 9443
          env:
            # Where standbys forward reviews to, while this pod leads.
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          # Until the API server has seen this pod leave the Services, it sends reviews
          # here. Refusing them would let pods in unrouted, and binds go unreviewed.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            initialDelaySeconds: 15
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
          volumeMounts:
            - name: config
              mountPath: /etc/stencil
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: stencil
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: stencil
              app.kubernetes.io/instance: stencil
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: stencil
              app.kubernetes.io/instance: stencil
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: stencil-arbiter
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
  annotations:
    # Otherwise AKS adds to the namespaceSelector, and Helm's next upgrade conflicts with that.
    admissions.enforcer/disabled: "true"
    stencil.sh/certificate-lifetime: 2160h
webhooks:
  - name: arbiter.stencil.sh
    clientConfig:
      service:
        namespace: stencil-system
        name: stencil-arbiter
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/binding, bindings]
        scope: Namespaced
    matchConditions:
      - name: not-stencils-own
        expression: request.?options.?fieldManager.orValue('') != 'stencil'
    # No pod depends on Stencil being up.
    failurePolicy: Ignore
    timeoutSeconds: 1
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1]
---
# As for kube-scheduler: on a busy API server, a renewal of the Lease must not queue behind the binds.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: stencil-leader-election
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 150
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            namespace: stencil-system
            name: stencil
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [stencil-system]
          verbs: [get, create, update]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: stencil-own-node-fields
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes]
  matchConditions:
    - name: by-stencil
      expression: request.userInfo.username == 'system:serviceaccount:stencil-system:stencil'
  validations:
    - message: Stencil may change only its own labels and annotations of a node
      expression: >-
        object.?spec == oldObject.?spec &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
    - message: Stencil may change no label of a node but stencil.sh/shard
      expression: >-
        [object, oldObject].all(node, node.metadata.?labels.orValue({}).all(key,
        key == 'stencil.sh/shard' ||
        object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]))
    - message: Stencil may change no annotation of a node but those of shards and of the GPU lock
      expression: >-
        [object, oldObject].all(node, node.metadata.?annotations.orValue({}).all(key,
        key in ['hami.io/mutex.lock', 'stencil.sh/gpu-lock-owner', 'stencil.sh/shard-record'] ||
        key.startsWith('shard-released.stencil.sh/') ||
        object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: stencil-own-priority-class
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [stencil-system]}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  validations:
    - message: the priority class stencil-non-preempting is only for Stencil's own pods, in stencil-system
      expression: object.spec.?priorityClassName.orValue('') != 'stencil-non-preempting'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: stencil-own-node-fields
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  policyName: stencil-own-node-fields
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: stencil-own-priority-class
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  policyName: stencil-own-priority-class
  validationActions: [Deny]
