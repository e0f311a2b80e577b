validation:
  name: gpu-assignment
  description: >-
    The annotations that give a bound pod its shared GPUs are changed only by those
    who may patch its node, as HAMi's device plugin may. The plugin hands out whatever cards and
    memory they name, so a pod's owner could otherwise take another pod's.
  kinds: [Pod]
  operations: [UPDATE]
  when: has(object.spec.nodeName)
  variables:
  - name: changed
    expression: >-
      ['hami.io/vgpu-devices-allocated', 'hami.io/vgpu-devices-to-allocate', 'hami.io/vgpu-node', 'hami.io/bind-phase', 'hami.io/bind-time']
      .filter(key, object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])
  checks:
  - expression: >-
      size(variables.changed) == 0 ||
      authorizer.group('').resource('nodes').name(object.spec.nodeName).check('patch').allowed()
    messageExpression: >-
      'annotation ' + variables.changed[0] + ' of a bound pod belongs to its scheduler and the device plugin; ' +
      'for other GPUs, create a new pod'

examples:
- name: a pod's owner cannot change its cards
  unprivileged: true
  oldObject: {kind: Pod, metadata: {annotations: {hami.io/vgpu-devices-to-allocate: "GPU-0,NVIDIA,1024,0:;"}}, spec: {nodeName: node-1}}
  object: {kind: Pod, metadata: {annotations: {hami.io/vgpu-devices-to-allocate: "GPU-1,NVIDIA,24576,0:;"}}, spec: {nodeName: node-1}}
  message: annotation hami.io/vgpu-devices-to-allocate of a bound pod belongs to its scheduler and the device plugin; for other GPUs, create a new pod
- name: nor remove their record
  unprivileged: true
  oldObject: {kind: Pod, metadata: {annotations: {hami.io/vgpu-devices-allocated: "GPU-0,NVIDIA,1024,0:;"}}, spec: {nodeName: node-1}}
  object: {kind: Pod, spec: {nodeName: node-1}}
  message: annotation hami.io/vgpu-devices-allocated of a bound pod belongs to its scheduler and the device plugin; for other GPUs, create a new pod
- name: the owner can change any other annotation
  unprivileged: true
  oldObject: {kind: Pod, metadata: {annotations: {hami.io/bind-phase: success}}, spec: {nodeName: node-1}}
  object: {kind: Pod, metadata: {annotations: {hami.io/bind-phase: success, note: hello}}, spec: {nodeName: node-1}}
- name: the device plugin can record its work
  oldObject: {kind: Pod, metadata: {annotations: {hami.io/bind-phase: allocating}}, spec: {nodeName: node-1}}
  object: {kind: Pod, metadata: {annotations: {hami.io/bind-phase: success}}, spec: {nodeName: node-1}}
