validation:
  name: fixed-pod-labels
  description: >-
    A pod's stamp, pod group and queue cannot be added, changed or removed once it
    exists. Owners and all other labels can, so adoption and orphaning work. The keys by
    which other projects name a group or queue are fixed once the pod is bound.
  kinds: [Pod]
  operations: [UPDATE]
  variables:
  - name: changed
    expression: >-
      ['stencil.sh/template-uid', 'stencil.sh/pod-group', 'stencil.sh/queue'].filter(key,
      object.metadata.?labels[?key] != oldObject.metadata.?labels[?key])
  - name: foreign
    expression: >-
      !has(oldObject.spec.nodeName) ? [] :
      ['scheduling.k8s.io/group-name', 'scheduling.volcano.sh/queue-name'].filter(key,
      object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]) +
      ['scheduling.x-k8s.io/pod-group'].filter(key, object.metadata.?labels[?key] != oldObject.metadata.?labels[?key])
  checks:
  - expression: size(variables.changed) == 0
    messageExpression: >-
      'label ' + variables.changed[0] + ' cannot be changed once a pod exists; create a new pod instead'
  - expression: size(variables.foreign) == 0
    messageExpression: variables.foreign[0] + ' cannot be changed once a pod is bound; create a new pod instead'

examples:
- name: the stamp cannot be changed
  oldObject: {kind: Pod, metadata: {labels: {stencil.sh/template-uid: u1}}}
  object: {kind: Pod, metadata: {labels: {stencil.sh/template-uid: u2}}}
  message: label stencil.sh/template-uid cannot be changed once a pod exists; create a new pod instead
- name: the queue cannot be removed
  oldObject: {kind: Pod, metadata: {labels: {stencil.sh/queue: research}}}
  object: {kind: Pod}
  message: label stencil.sh/queue cannot be changed once a pod exists; create a new pod instead
- name: a pod cannot join a group later
  oldObject: {kind: Pod}
  object: {kind: Pod, metadata: {labels: {stencil.sh/pod-group: train}}}
  message: label stencil.sh/pod-group cannot be changed once a pod exists; create a new pod instead
- name: a pod can be relabelled and adopted by another owner
  oldObject: {kind: Pod, metadata: {labels: {app: a, stencil.sh/template-uid: u1}}}
  object: {kind: Pod, metadata: {labels: {app: b, stencil.sh/template-uid: u1}, ownerReferences: [{kind: ReplicaSet, uid: u2, controller: true}]}}
- name: a bound pod cannot leave its queue by Volcano's annotation
  oldObject: {kind: Pod, spec: {nodeName: node-1}}
  object: {kind: Pod, metadata: {annotations: {scheduling.volcano.sh/queue-name: other}}, spec: {nodeName: node-1}}
  message: scheduling.volcano.sh/queue-name cannot be changed once a pod is bound; create a new pod instead
- name: Volcano's controller can still give a pending pod its group
  oldObject: {kind: Pod}
  object: {kind: Pod, metadata: {annotations: {scheduling.k8s.io/group-name: train}}}
