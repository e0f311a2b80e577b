validation:
  name: gpu-access
  description: >-
    Only chosen namespaces and queues may ask for GPUs. The queue is the one in the pod's
    label, or else its namespace's. A PodGroup can name another, and a ResourceClaim does not show its devices to a rule on
    pods, so also give the other queues a `capability` of 0 GPUs.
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
    description: The resources that count as GPUs.
    type: strings
    value: [nvidia.com/gpu, nvidia.com/gpumem, nvidia.com/gpumem-percentage, nvidia.com/gpucores, amd.com/gpu]
  when: >-
    (variables.podTemplate.spec.containers.exists(c, has(c.resources.limits) &&
    c.resources.limits.exists(name, amount, name in settings.resources && string(amount) != '0')) ||
    has(variables.podTemplate.spec.initContainers) && variables.podTemplate.spec.initContainers.exists(c, has(c.resources.limits) &&
    c.resources.limits.exists(name, amount, name in settings.resources && string(amount) != '0'))) &&
    !(request.namespace in settings.namespaces)
  variables:
  - name: queue
    expression: >-
      ([variables.podTemplate.?metadata.?labels[?'stencil.sh/queue'].orValue(''), namespaceObject.metadata.labels[?'stencil.sh/queue'].orValue('')]
      .filter(name, !(name in ['', 'default'])) + ['default'])[0]
  checks:
  - expression: variables.queue in settings.queues
    messageExpression: >-
      'namespace ' + request.namespace + ' may not ask for GPUs in queue ' + variables.queue +
      (size(settings.queues) == 0 ? '' : '; give the pods the label stencil.sh/queue with one of ' + settings.queues.join(', '))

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
  message: namespace team-a may not ask for GPUs in queue web; give the pods the label stencil.sh/queue with one of training
- name: work without GPUs passes
  object: {kind: Pod, spec: {containers: [{resources: {limits: {nvidia.com/gpu: "0"}}}]}}
