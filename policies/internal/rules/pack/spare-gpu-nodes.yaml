mutation:
  name: spare-gpu-nodes
  description: >-
    Keeps pods that ask for no GPU off the GPU nodes, by a required node affinity. A pod with a
    ResourceClaim is left alone, since that may be for a GPU.
  settings:
  - name: label
    description: A label that the GPU nodes have, with any value, and no other node has.
    type: key
    value: nvidia.com/gpu.present
  - name: resources
    description: How the names of the resources that count as GPUs begin.
    type: strings
    value: [nvidia.com/gpu, nvidia.com/mig-, amd.com/gpu]
  when: >-
    !has(object.spec.resourceClaims) &&
    !object.spec.containers.exists(c, has(c.resources.limits) &&
    c.resources.limits.exists(name, amount, name.contains('/') && settings.resources.exists(start, name.startsWith(start)) && string(amount) != '0')) &&
    !(has(object.spec.initContainers) && object.spec.initContainers.exists(c, has(c.resources.limits) &&
    c.resources.limits.exists(name, amount, name.contains('/') && settings.resources.exists(start, name.startsWith(start)) && string(amount) != '0')))
  # A node must match one of the terms, so each gets the requirement. An empty term matches no node, and stays so.
  patch: >-
    !has(object.spec.affinity) ?
    [JSONPatch{op: 'add', path: '/spec/affinity', value: {'nodeAffinity': {'requiredDuringSchedulingIgnoredDuringExecution':
    {'nodeSelectorTerms': [{'matchExpressions': [{'key': settings.label, 'operator': 'DoesNotExist'}]}]}}}}] :
    !object.spec.affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.hasValue() ?
    (has(object.spec.affinity.nodeAffinity) ? [] : [JSONPatch{op: 'add', path: '/spec/affinity/nodeAffinity', value: {}}]) +
    [JSONPatch{op: 'add', path: '/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution',
    value: {'nodeSelectorTerms': [{'matchExpressions': [{'key': settings.label, 'operator': 'DoesNotExist'}]}]}}] :
    object.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.transformList(i, term,
    has(term.matchExpressions) || has(term.matchFields),
    JSONPatch{op: 'add',
    path: '/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/' + string(i) +
    (has(term.matchExpressions) ? '/matchExpressions/-' : '/matchExpressions'),
    value: has(term.matchExpressions) ? dyn({'key': settings.label, 'operator': 'DoesNotExist'}) : dyn([{'key': settings.label, 'operator': 'DoesNotExist'}])})

examples:
- name: a pod without GPUs keeps off GPU nodes
  object: {kind: Pod}
  changes:
    spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
      {matchExpressions: [{key: nvidia.com/gpu.present, operator: DoesNotExist}]}]}}}}
- name: its other affinities stay
  settings: {label: gpu}
  object: {kind: Pod, spec: {affinity: {podAntiAffinity: {}}}}
  changes:
    spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
      {matchExpressions: [{key: gpu, operator: DoesNotExist}]}]}}}}
- name: each of its own terms is narrowed
  settings: {label: gpu}
  object:
    kind: Pod
    spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
      {matchExpressions: [{key: ssd, operator: Exists}]}, {matchFields: [{key: metadata.name, operator: In, values: [node-1]}]}]}}}}
  changes:
    spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
      {matchExpressions: [{key: ssd, operator: Exists}, {key: gpu, operator: DoesNotExist}]},
      {matchFields: [{key: metadata.name, operator: In, values: [node-1]}], matchExpressions: [{key: gpu, operator: DoesNotExist}]}]}}}}
- name: a pod with a GPU is left alone
  object: {kind: Pod, spec: {containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}}
- name: so is one with a part of one
  object: {kind: Pod, spec: {initContainers: [{resources: {limits: {nvidia.com/mig-1g.5gb: "1"}}}]}}
