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
