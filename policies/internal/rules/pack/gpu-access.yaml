validation:
  name: gpu-access
  description: >-
    Only chosen namespaces and queues may ask for GPUs. Every queue that a workload or its pods name must be among
    those. A pod does not show its workload's queue, so name it on the pod template or the namespace. A PodGroup can name another,
    and a ResourceClaim does not show its devices to a rule on pods, so also give the other queues a `capability` of 0 GPUs.
  kinds: [Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, ReplicationController, Job, CronJob]
  settings:
  - name: namespaces
    description: The namespaces that may ask for GPUs in any queue.
    type: names
    value: []
  - name: queues
    description: The queues in which any namespace may.
    type: names
    value: []
  - name: resources
    description: How the names of the resources that count as GPUs begin.
    type: strings
    value: [nvidia.com/gpu, nvidia.com/mig-, amd.com/gpu]
  when: >-
    (variables.podTemplate.spec.containers.exists(c, has(c.resources.limits) &&
    c.resources.limits.exists(name, amount, name.contains('/') && settings.resources.exists(start, name.startsWith(start)) && string(amount) != '0')) ||
    has(variables.podTemplate.spec.initContainers) && variables.podTemplate.spec.initContainers.exists(c, has(c.resources.limits) &&
    c.resources.limits.exists(name, amount, name.contains('/') && settings.resources.exists(start, name.startsWith(start)) && string(amount) != '0'))) &&
    !(request.namespace in settings.namespaces)
  variables:
  - name: inherited
    expression: namespaceObject.metadata.labels[?'stencil.sh/queue'].orValue('')
  - name: named
    expression: >-
      [dyn(variables.podTemplate), dyn(object).spec.?jobTemplate.orValue(dyn(object))].map(o,
      [o.?metadata.?labels[?'stencil.sh/queue'].orValue(''), o.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('')])
  # Admission copies the namespace's queue to a pod with no label, where it goes before Volcano's annotation.
  - name: ofPods
    expression: >-
      [variables.named[0][0], variables.inherited, variables.named[0][1], 'default'].filter(name, name != '')[0]
  - name: others
    expression: >-
      ([variables.ofPods == 'default' && variables.inherited != '' ? variables.inherited : variables.ofPods] +
      (variables.named[0] + variables.named[1]).filter(name, !(name in ['', 'default']))).filter(name, !(name in settings.queues))
  checks:
  - expression: size(variables.others) == 0
    messageExpression: >-
      'namespace ' + request.namespace + ' may not ask for GPUs in queue ' + variables.others[0] +
      (size(settings.queues) == 0 ? '' : '; give the pod template the label stencil.sh/queue with one of ' + settings.queues.join(', '))

examples:
- name: a chosen namespace may ask for GPUs
  settings: {namespaces: [team-a]}
  object: {kind: Pod, spec: {containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}}
- name: so may a pod in a chosen queue
  settings: {queues: [training]}
  object: {kind: Job, spec: {template: {metadata: {labels: {stencil.sh/queue: training}}, spec: {containers: [{resources: {limits: {nvidia.com/gpu: "8"}}}]}}}}
- name: any other is refused
  settings: {queues: [training]}
  namespaceLabels: {stencil.sh/queue: web}
  object: {kind: Deployment, spec: {template: {spec: {containers: [{resources: {limits: {nvidia.com/gpumem: "4096"}}}]}}}}
  message: namespace team-a may not ask for GPUs in queue web; give the pod template the label stencil.sh/queue with one of training
- name: a workload cannot lead its pods out of a chosen queue
  settings: {queues: [training]}
  namespaceLabels: {stencil.sh/queue: training}
  object: {kind: Job, metadata: {labels: {stencil.sh/queue: web}}, spec: {template: {spec: {containers: [{resources: {limits: {nvidia.com/mig-1g.5gb: "1"}}}]}}}}
  message: namespace team-a may not ask for GPUs in queue web; give the pod template the label stencil.sh/queue with one of training
- name: Volcano's annotation names a queue too
  settings: {queues: [training]}
  object: {kind: Pod, metadata: {annotations: {scheduling.volcano.sh/queue-name: training}}, spec: {containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}}
- name: work without GPUs passes
  object: {kind: Pod, spec: {containers: [{resources: {limits: {nvidia.com/gpu: "0"}}}]}}
