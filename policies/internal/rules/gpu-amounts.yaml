validation:
  name: gpu-amounts
  description: >-
    `nvidia.com/gpumem-percentage` is from 0 to 100, and `nvidia.com/gpumem` is a plain number
    of MiB. From `1Mi` up it would be a TiB or more, so it was meant as bytes. A pod that asks for such a slice, or for
    `nvidia.com/gpucores`, may not be privileged or name its node. The first would see every card of the node. The
    second would come with no card of its own, and take that of the pod which is starting there.
  kinds: [Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, ReplicationController, Job, CronJob]
  when: >-
    variables.podTemplate.spec.containers.exists(c, has(c.resources.limits) &&
    ('nvidia.com/gpumem' in c.resources.limits || 'nvidia.com/gpumem-percentage' in c.resources.limits || 'nvidia.com/gpucores' in c.resources.limits)) ||
    has(variables.podTemplate.spec.initContainers) && variables.podTemplate.spec.initContainers.exists(c, has(c.resources.limits) &&
    ('nvidia.com/gpumem' in c.resources.limits || 'nvidia.com/gpumem-percentage' in c.resources.limits || 'nvidia.com/gpucores' in c.resources.limits))
  variables:
  - name: limits
    expression: >-
      variables.podTemplate.?spec.?initContainers.orValue([]).map(c, c.?resources.?limits.orValue({})) +
      variables.podTemplate.?spec.?containers.orValue([]).map(c, c.?resources.?limits.orValue({}))
  - name: percent
    expression: >-
      variables.limits.map(l, 'nvidia.com/gpumem-percentage' in l, string(l['nvidia.com/gpumem-percentage']))
      .filter(p, quantity(p).isLessThan(quantity('0')) || quantity(p).isGreaterThan(quantity('100')))
  - name: memory
    expression: >-
      variables.limits.map(l, 'nvidia.com/gpumem' in l, string(l['nvidia.com/gpumem']))
      .filter(m, !quantity(m).isLessThan(quantity('1Mi')))
  - name: sliced
    expression: >-
      variables.limits.exists(l, ['nvidia.com/gpumem', 'nvidia.com/gpumem-percentage', 'nvidia.com/gpucores'].exists(r, r in l && string(l[r]) != '0'))
  checks:
  - expression: size(variables.percent) == 0
    messageExpression: >-
      'nvidia.com/gpumem-percentage is ' + variables.percent[0] +
      ' but must be from 0 to 100; for more than one card, raise nvidia.com/gpu'
  - expression: size(variables.memory) == 0
    message: nvidia.com/gpumem counts MiB and takes no unit; write a number such as 4096
    messageExpression: >-
      'nvidia.com/gpumem is ' + variables.memory[0] + ' but counts MiB and takes no unit; write ' +
      string(int((quantity(variables.memory[0]).asApproximateFloat() + 1048575.0) / 1048576.0))
  - expression: >-
      !variables.sliced || !(variables.podTemplate.spec.?initContainers.orValue([]) + variables.podTemplate.spec.containers)
      .exists(c, c.?securityContext.?privileged.orValue(false))
    message: a privileged container could use every card of a node that shares its GPUs; remove privileged
  - expression: "!variables.sliced || !has(variables.podTemplate.spec.nodeName)"
    message: a pod that sets nodeName gets no slice of a GPU; use a nodeSelector for kubernetes.io/hostname instead

examples:
- name: MiB and a percentage pass, also as the API server shortens them
  object: {kind: Pod, spec: {containers: [{resources: {limits: {nvidia.com/gpumem: 4k, nvidia.com/gpumem-percentage: "100"}}}]}}
- name: memory with a unit is refused, with the number to write
  object: {kind: Pod, spec: {containers: [{name: proxy}, {resources: {limits: {nvidia.com/gpumem: 4Gi}}}]}}
  message: nvidia.com/gpumem is 4Gi but counts MiB and takes no unit; write 4096
- name: so it is on a workload, where its author sees it
  object: {kind: Deployment, spec: {template: {spec: {initContainers: [{resources: {limits: {nvidia.com/gpumem: 500M}}}]}}}}
  message: nvidia.com/gpumem is 500M but counts MiB and takes no unit; write 477
- name: a percentage above 100 is refused
  object: {kind: Job, spec: {template: {spec: {containers: [{resources: {limits: {nvidia.com/gpumem-percentage: "150"}}}]}}}}
  message: nvidia.com/gpumem-percentage is 150 but must be from 0 to 100; for more than one card, raise nvidia.com/gpu
- name: a pod older than the rule can still be labelled
  oldObject: {kind: Pod, spec: {containers: [{resources: {limits: {nvidia.com/gpumem: 4Gi}}}]}}
  object: {kind: Pod, metadata: {labels: {app: a}}, spec: {containers: [{resources: {limits: {nvidia.com/gpumem: 4Gi}}}]}}
- name: a privileged container beside a slice is refused
  object:
    kind: Job
    spec: {template: {spec: {initContainers: [{name: setup, securityContext: {privileged: true}}], containers: [{resources: {limits: {nvidia.com/gpucores: "25"}}}]}}}
  message: a privileged container could use every card of a node that shares its GPUs; remove privileged
- name: so is a node's name
  object: {kind: Pod, spec: {nodeName: node-1, containers: [{resources: {limits: {nvidia.com/gpumem: "4096"}}}]}}
  message: a pod that sets nodeName gets no slice of a GPU; use a nodeSelector for kubernetes.io/hostname instead
- name: a pod that was bound can be changed
  oldObject: {kind: Pod, spec: {nodeName: node-1, containers: [{resources: {limits: {nvidia.com/gpumem: "4096"}}}]}}
  object: {kind: Pod, metadata: {labels: {app: a}}, spec: {nodeName: node-1, containers: [{resources: {limits: {nvidia.com/gpumem: "4096"}}}]}}
- name: a pod without GPUs may do both
  object: {kind: Pod, spec: {nodeName: node-1, containers: [{securityContext: {privileged: true}}]}}
