mutation:
  name: route
  description: >-
    Hands a pod that names the default scheduler to Stencil: to the instance in the
    namespace's `stencil.sh/scheduler` label, or else to `stencil`.
  when: object.spec.schedulerName == 'default-scheduler'
  patch: >-
    [JSONPatch{op: 'replace', path: '/spec/schedulerName', value:
    'stencil.sh/scheduler' in namespaceObject.metadata.labels && namespaceObject.metadata.labels['stencil.sh/scheduler'] != '' ?
    namespaceObject.metadata.labels['stencil.sh/scheduler'] : 'stencil'}]

examples:
- name: a pod that names no scheduler goes to Stencil
  object: {kind: Pod}
  changes: {spec: {schedulerName: stencil}}
- name: the namespace picks the instance
  namespaceLabels: {stencil.sh/scheduler: agents}
  object: {kind: Pod}
  changes: {spec: {schedulerName: agents}}
- name: an empty instance label means the default instance
  namespaceLabels: {stencil.sh/scheduler: ""}
  object: {kind: Pod}
  changes: {spec: {schedulerName: stencil}}
- name: a pod that names an instance keeps it
  namespaceLabels: {stencil.sh/scheduler: agents}
  object: {kind: Pod, spec: {schedulerName: stencil}}
- name: a pod that names another scheduler is left alone
  object: {kind: Pod, spec: {schedulerName: volcano}}
- name: a pod that names its node is left alone
  object: {kind: Pod, spec: {nodeName: node-1}}
- name: a mirror pod is left alone
  object: {kind: Pod, metadata: {annotations: {kubernetes.io/config.mirror: a1}}}
- name: a DaemonSet's pod is left alone
  object: {kind: Pod, metadata: {ownerReferences: [{kind: DaemonSet, uid: u1, controller: true}]}}
- name: unless it asks for a GPU, since Stencil may have to choose its card
  object:
    kind: Pod
    metadata: {ownerReferences: [{kind: DaemonSet, uid: u1, controller: true}]}
    spec: {containers: [{resources: {limits: {nvidia.com/gpu: "1"}}}]}
  changes: {spec: {schedulerName: stencil}}
