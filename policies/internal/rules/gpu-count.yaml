mutation:
  name: gpu-count
  description: >-
    Gives a container that asks for GPU memory or cores, and names no `nvidia.com/gpu`, one card.
    Without it the kubelet would not call the device plugin.
  # The webhook keeps a patch by all that it reads. Reading only a container's
  # resources leaves out the rest, which differs from pod to pod.
  when: >-
    object.spec.?containers.orValue([]).exists(c, c.?resources.?limits.hasValue() &&
    ('nvidia.com/gpumem' in c.resources.limits || 'nvidia.com/gpumem-percentage' in c.resources.limits || 'nvidia.com/gpucores' in c.resources.limits)) ||
    has(object.spec.initContainers)
  patch: >-
    object.spec.?initContainers.orValue([]).map(c, c.?resources.?limits.orValue({})).transformList(i, l,
    ('nvidia.com/gpumem' in l || 'nvidia.com/gpumem-percentage' in l || 'nvidia.com/gpucores' in l) && !('nvidia.com/gpu' in l),
    JSONPatch{op: 'add', path: '/spec/initContainers/' + string(i) + '/resources/limits/nvidia.com~1gpu', value: '1'}) +
    object.spec.?containers.orValue([]).map(c, c.?resources.?limits.orValue({})).transformList(i, l,
    ('nvidia.com/gpumem' in l || 'nvidia.com/gpumem-percentage' in l || 'nvidia.com/gpucores' in l) && !('nvidia.com/gpu' in l),
    JSONPatch{op: 'add', path: '/spec/containers/' + string(i) + '/resources/limits/nvidia.com~1gpu', value: '1'})

examples:
- name: a container that asks only for GPU memory gets one card
  object: {kind: Pod, spec: {containers: [{name: proxy}, {resources: {limits: {nvidia.com/gpumem: "4096"}}}]}}
  changes: {spec: {containers: [{name: proxy}, {resources: {limits: {nvidia.com/gpumem: "4096", nvidia.com/gpu: "1"}}}]}}
- name: so does an init container that asks only for cores
  object: {kind: Pod, spec: {initContainers: [{resources: {limits: {nvidia.com/gpucores: "30"}}}]}}
  changes: {spec: {initContainers: [{resources: {limits: {nvidia.com/gpucores: "30", nvidia.com/gpu: "1"}}}]}}
- name: and one that asks for a percentage
  object: {kind: Pod, spec: {containers: [{resources: {limits: {nvidia.com/gpumem-percentage: "50"}}}]}}
  changes: {spec: {containers: [{resources: {limits: {nvidia.com/gpumem-percentage: "50", nvidia.com/gpu: "1"}}}]}}
- name: a number of cards stays, even 0
  object: {kind: Pod, spec: {containers: [{resources: {limits: {nvidia.com/gpumem: "4096", nvidia.com/gpu: "0"}}}]}}
- name: a pod without GPUs gets none
  object: {kind: Pod, spec: {containers: [{resources: {limits: {cpu: "1"}}}]}}
