validation:
  name: gpu-slices
  description: >-
    A pod that asks for a slice of a GPU may not be privileged or name its node. The first
    would see every card of the node. The second would come with no card of its own, and take
    that of the pod which is starting there.
  kinds: [Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, ReplicationController, Job, CronJob]
  when: >-
    (has(variables.podTemplate.spec.nodeName) || has(variables.podTemplate.spec.initContainers) ||
    variables.podTemplate.spec.containers.exists(c, has(c.securityContext) && has(c.securityContext.privileged))) &&
    !(request.kind.kind == 'Pod' && request.operation == 'UPDATE') &&
    [variables.podTemplate.spec.containers, variables.podTemplate.spec.?initContainers.orValue([])].exists(list, list.exists(c,
    c.?resources.?limits.orValue({}).exists(name, amount,
    name in ['nvidia.com/gpumem', 'nvidia.com/gpumem-percentage', 'nvidia.com/gpucores'] && string(amount) != '0')))
  variables:
  - name: privileged
    expression: >-
      (variables.podTemplate.spec.?initContainers.orValue([]) + variables.podTemplate.spec.containers)
      .filter(c, c.?securityContext.?privileged.orValue(false))
  checks:
  - expression: size(variables.privileged) == 0
    messageExpression: >-
      'container ' + strings.quote(variables.privileged[0].name) + ' is privileged, so it could use every card of a node that shares its GPUs; remove privileged'
  - expression: "!has(variables.podTemplate.spec.nodeName)"
    message: a pod that sets nodeName gets no slice of a GPU; use a nodeSelector for kubernetes.io/hostname instead

examples:
- name: a slice passes
  object: {kind: Pod, spec: {containers: [{securityContext: {privileged: false}, resources: {limits: {nvidia.com/gpumem: "4096"}}}]}}
- name: a privileged container beside it is refused
  object:
    kind: Job
    spec: {template: {spec: {initContainers: [{name: setup, securityContext: {privileged: true}}], containers: [{resources: {limits: {nvidia.com/gpucores: "25"}}}]}}}
  message: container "setup" is privileged, so it could use every card of a node that shares its GPUs; remove privileged
- name: so is a node's name
  object: {kind: Pod, spec: {nodeName: node-1, containers: [{resources: {limits: {nvidia.com/gpumem: "4096"}}}]}}
  message: a pod that sets nodeName gets no slice of a GPU; use a nodeSelector for kubernetes.io/hostname instead
- name: a pod that was bound can be changed
  oldObject: {kind: Pod, spec: {nodeName: node-1, containers: [{resources: {limits: {nvidia.com/gpumem: "4096"}}}]}}
  object: {kind: Pod, metadata: {labels: {app: a}}, spec: {nodeName: node-1, containers: [{resources: {limits: {nvidia.com/gpumem: "4096"}}}]}}
- name: a pod without GPUs may do both
  object: {kind: Pod, spec: {nodeName: node-1, containers: [{securityContext: {privileged: true}}]}}
