mutation:
  name: hami-runtime
  description: >-
    Sets what HAMi's webhook would: the runtime class of a pod with GPUs, `CUDA_TASK_PRIORITY` from
    a container's `nvidia.com/priority`, and the environment variables of the settings.
  settings:
  - name: runtimeClass
    description: The RuntimeClass for pods with GPUs that name none. It must exist. Empty sets none.
    type: name
    value: ""
  - name: corePolicy
    description: "`GPU_CORE_UTILIZATION_POLICY` for containers with GPUs: `force` or `disable`. Empty sets none."
    type: string
    value: ""
  - name: hideGPUs
    description: Gives containers without GPUs `NVIDIA_VISIBLE_DEVICES=none`, as HAMi's `overwriteEnv` does.
    type: boolean
    value: false
  variables:
  - name: limits
    expression: >-
      object.spec.?initContainers.orValue([]).map(c, c.?resources.?limits.orValue({})) +
      object.spec.containers.map(c, c.?resources.?limits.orValue({}))
  - name: uses
    expression: >-
      variables.limits.map(limits, limits.exists(name, amount,
      name in ['nvidia.com/gpu', 'nvidia.com/gpumem', 'nvidia.com/gpumem-percentage', 'nvidia.com/gpucores'] && string(amount) != '0'))
  - name: paths
    expression: >-
      object.spec.?initContainers.orValue([]).map(c, c.name).transformList(i, name, '/spec/initContainers/' + string(i) + '/env') +
      object.spec.containers.map(c, c.name).transformList(i, name, '/spec/containers/' + string(i) + '/env')
  - name: hasEnv
    expression: >-
      object.spec.?initContainers.orValue([]).map(c, c.?env.hasValue()) + object.spec.containers.map(c, c.?env.hasValue())
  - name: env
    expression: >-
      variables.limits.transformList(i, limits, !variables.uses[i] ?
      (settings.hideGPUs ? [{'name': 'NVIDIA_VISIBLE_DEVICES', 'value': 'none'}] : []) :
      ('nvidia.com/priority' in limits ? [{'name': 'CUDA_TASK_PRIORITY', 'value': string(limits['nvidia.com/priority'])}] : []) +
      (settings.corePolicy == '' ? [] : [{'name': 'GPU_CORE_UTILIZATION_POLICY', 'value': settings.corePolicy}]))
  when: >-
    settings.hideGPUs || has(object.spec.initContainers) ||
    object.spec.containers.exists(c, has(c.resources.limits) && c.resources.limits.exists(name, name.startsWith('nvidia.com/gpu')))
  # Of two variables with one name the later wins, so these go at the end.
  patch: >-
    (settings.runtimeClass != '' && !has(object.spec.runtimeClassName) && true in variables.uses ?
    [JSONPatch{op: 'add', path: '/spec/runtimeClassName', value: settings.runtimeClass}] : []) +
    variables.env.transformList(i, env, size(env) > 0, variables.hasEnv[i] ?
    JSONPatch{op: 'add', path: variables.paths[i] + '/-', value: env[0]} : JSONPatch{op: 'add', path: variables.paths[i], value: [env[0]]}) +
    variables.env.transformList(i, env, size(env) > 1, JSONPatch{op: 'add', path: variables.paths[i] + '/-', value: env[1]})

examples:
- name: a pod with a GPU gets the runtime class
  settings: {runtimeClass: nvidia}
  object: {kind: Pod, spec: {containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}}
  changes: {spec: {runtimeClassName: nvidia}}
- name: its own stays
  settings: {runtimeClass: nvidia}
  object: {kind: Pod, spec: {runtimeClassName: kata, containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}}
- name: a container gets its priority and the core policy
  settings: {corePolicy: force}
  object: {kind: Pod, spec: {containers: [{resources: {limits: {nvidia.com/gpu: "1", nvidia.com/priority: "0"}}}]}}
  changes:
    spec: {containers: [{resources: {limits: {nvidia.com/gpu: "1", nvidia.com/priority: "0"}},
      env: [{name: CUDA_TASK_PRIORITY, value: "0"}, {name: GPU_CORE_UTILIZATION_POLICY, value: force}]}]}
- name: a container without GPUs cannot show itself any
  settings: {hideGPUs: true, runtimeClass: nvidia}
  object: {kind: Pod, spec: {containers: [{env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}]}}
  changes: {spec: {containers: [{env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}, {name: NVIDIA_VISIBLE_DEVICES, value: none}]}]}}
- name: otherwise a pod without GPUs is left alone
  settings: {runtimeClass: nvidia}
  object: {kind: Pod}
