validation:
  name: fixed-pod-labels
  description: >-
    A pod's stamp, pod group and queue cannot be added, changed or removed once it
    exists. Owners and all other labels can, so adoption and orphaning work. The records of
    the queue that it is charged to and of its backfill, and Volcano's annotations for a queue and a group, are fixed too. A
    pending pod without a group can still be given one of Volcano's, or of coscheduling's, and a bound one the group that
    Volcano's controller names after its owner.
  kinds: [Pod]
  operations: [UPDATE]
  variables:
  - name: changed
    expression: >-
      ['stencil.sh/template-uid', 'stencil.sh/pod-group', 'stencil.sh/queue'].filter(key,
      object.metadata.?labels[?key] != oldObject.metadata.?labels[?key])
  - name: annotations
    expression: >-
      ['stencil.sh/charged-queue', 'stencil.sh/backfill-until', 'stencil.sh/backfill-for', 'scheduling.volcano.sh/queue-name'].filter(key,
      object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])
  - name: groups
    expression: >-
      ['scheduling.k8s.io/group-name'].filter(key, object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key] &&
      (oldObject.metadata.?annotations[?key].orValue('') != '' || has(oldObject.spec.nodeName) &&
      !(dyn(oldObject.metadata).?ownerReferences.orValue([]).map(o, o.?controller.orValue(false), o.uid) + [dyn(oldObject.metadata).?uid.orValue('')])
      .exists(uid, object.metadata.?annotations[?key].orValue('') == 'podgroup-' + uid))) +
      ['scheduling.x-k8s.io/pod-group'].filter(key, object.metadata.?labels[?key] != oldObject.metadata.?labels[?key] &&
      (has(oldObject.spec.nodeName) || oldObject.metadata.?labels[?key].orValue('') != ''))
  checks:
  - expression: size(variables.changed) == 0
    messageExpression: >-
      'label ' + variables.changed[0] + ' cannot be changed once a pod exists; create a new pod instead'
  - expression: size(variables.annotations) == 0
    messageExpression: >-
      'annotation ' + variables.annotations[0] + ' cannot be changed once a pod exists; create a new pod instead'
  - expression: size(variables.groups) == 0
    messageExpression: variables.groups[0] + ' cannot be changed once a pod has it or is bound; create a new pod instead'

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
- name: a pod cannot leave its queue by Volcano's annotation
  oldObject: {kind: Pod}
  object: {kind: Pod, metadata: {annotations: {scheduling.volcano.sh/queue-name: other}}}
  message: annotation scheduling.volcano.sh/queue-name cannot be changed once a pod exists; create a new pod instead
- name: nor by the record of its charge
  oldObject: {kind: Pod, metadata: {annotations: {stencil.sh/charged-queue: research}}, spec: {nodeName: node-1}}
  object: {kind: Pod, spec: {nodeName: node-1}}
  message: annotation stencil.sh/charged-queue cannot be changed once a pod exists; create a new pod instead
- name: a backfilled pod cannot put off its end
  oldObject: {kind: Pod, metadata: {annotations: {stencil.sh/backfill-until: "2027-01-04T12:00:00Z"}}, spec: {nodeName: node-1}}
  object: {kind: Pod, metadata: {annotations: {stencil.sh/backfill-until: "2028-01-04T12:00:00Z"}}, spec: {nodeName: node-1}}
  message: annotation stencil.sh/backfill-until cannot be changed once a pod exists; create a new pod instead
- name: nor drop the record of whose room it uses
  oldObject: {kind: Pod, metadata: {annotations: {stencil.sh/backfill-for: train}}, spec: {nodeName: node-1}}
  object: {kind: Pod, spec: {nodeName: node-1}}
  message: annotation stencil.sh/backfill-for cannot be changed once a pod exists; create a new pod instead
- name: a pending pod cannot change its group of Volcano's
  oldObject: {kind: Pod, metadata: {annotations: {scheduling.k8s.io/group-name: train}}}
  object: {kind: Pod, metadata: {annotations: {scheduling.k8s.io/group-name: other}}}
  message: scheduling.k8s.io/group-name cannot be changed once a pod has it or is bound; create a new pod instead
- name: a bound pod cannot join a group of coscheduling's
  oldObject: {kind: Pod, spec: {nodeName: node-1}}
  object: {kind: Pod, metadata: {labels: {scheduling.x-k8s.io/pod-group: train}}, spec: {nodeName: node-1}}
  message: scheduling.x-k8s.io/pod-group cannot be changed once a pod has it or is bound; create a new pod instead
- name: a bound pod cannot join a group of Volcano's
  oldObject: {kind: Pod, spec: {nodeName: node-1}}
  object: {kind: Pod, metadata: {annotations: {scheduling.k8s.io/group-name: train}}, spec: {nodeName: node-1}}
  message: scheduling.k8s.io/group-name cannot be changed once a pod has it or is bound; create a new pod instead
- name: but for its owner's, so that Volcano's controller does not retry for ever
  oldObject: {kind: Pod, metadata: {ownerReferences: [{kind: Job, uid: u1, controller: true}]}, spec: {nodeName: node-1}}
  object:
    kind: Pod
    metadata: {ownerReferences: [{kind: Job, uid: u1, controller: true}], annotations: {scheduling.k8s.io/group-name: podgroup-u1}}
    spec: {nodeName: node-1}
- name: Volcano's controller can still give a pending pod its group
  oldObject: {kind: Pod}
  object: {kind: Pod, metadata: {annotations: {scheduling.k8s.io/group-name: train}}}
