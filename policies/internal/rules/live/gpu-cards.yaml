validation:
  name: gpu-cards
  description: >-
    While any node shares its GPUs, a pod that asks for whole cards may not be privileged or name its node either, as
    with HAMi. In a cluster that also has plain GPU nodes, make an exception for the work that keeps to those.
  kinds: [Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, ReplicationController, Job, CronJob]
  when: >-
    (has(variables.podTemplate.spec.nodeName) || has(variables.podTemplate.spec.initContainers) ||
    variables.podTemplate.spec.containers.exists(c, has(c.securityContext) && has(c.securityContext.privileged))) &&
    !(request.kind.kind == 'Pod' && request.operation == 'UPDATE') &&
    [variables.podTemplate.spec.containers, variables.podTemplate.spec.?initContainers.orValue([])].exists(list, list.exists(c,
    string(c.?resources.?limits[?'nvidia.com/gpu'].orValue('0')) != '0'))
  checks:
  - expression: >-
      !(variables.podTemplate.spec.?initContainers.orValue([]) + variables.podTemplate.spec.containers)
      .exists(c, c.?securityContext.?privileged.orValue(false))
    message: GPUs are shared in this cluster, and a privileged container could use every card of its node; remove privileged
  - expression: "!has(variables.podTemplate.spec.nodeName)"
    message: GPUs are shared in this cluster, and a pod that sets nodeName gets no card; use a nodeSelector for kubernetes.io/hostname instead

examples:
- name: a whole card passes
  object: {kind: Pod, spec: {containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}}
- name: with a privileged container it is refused
  object: {kind: Deployment, spec: {template: {spec: {containers: [{securityContext: {privileged: true}, resources: {limits: {nvidia.com/gpu: "1"}}}]}}}}
  message: GPUs are shared in this cluster, and a privileged container could use every card of its node; remove privileged
- name: so it is with a node's name
  object: {kind: Pod, spec: {nodeName: node-1, containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}}
  message: GPUs are shared in this cluster, and a pod that sets nodeName gets no card; use a nodeSelector for kubernetes.io/hostname instead
- name: a limit of 0 asks for nothing
  object: {kind: Pod, spec: {nodeName: node-1, containers: [{resources: {limits: {nvidia.com/gpu: "0"}}}]}}
