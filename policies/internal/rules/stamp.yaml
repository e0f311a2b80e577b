mutation:
  name: stamp
  description: >-
    Labels a pod with its template: the UID of its controlling owner, followed by the
    revision's hash where the owner keeps revisions, as a StatefulSet does. A stamp
    that the pod came with is replaced, or removed if the pod can have none.
  variables:
  - name: owners
    expression: object.metadata.?ownerReferences.orValue([]).map(o, o.?controller.orValue(false), o.uid)
  labels:
    # A revision's name starts with the owner's, which may be too long for a label.
    stencil.sh/template-uid: >-
      size(variables.owners) == 0 ? '' :
      object.metadata.?labels[?'controller-revision-hash'].orValue('') == '' ? variables.owners[0] :
      variables.owners[0] + '-' +
      object.metadata.labels['controller-revision-hash'].substring(object.metadata.labels['controller-revision-hash'].lastIndexOf('-') + 1)

examples:
- name: a ReplicaSet's pod gets the ReplicaSet's UID
  object: {kind: Pod, metadata: {ownerReferences: [{kind: ReplicaSet, uid: u1, controller: true}]}}
  changes: {metadata: {labels: {stencil.sh/template-uid: u1}}}
- name: any controller counts, and other owners do not
  object: {kind: Pod, metadata: {ownerReferences: [{kind: Job, uid: u1}, {kind: RayCluster, uid: u2, controller: true}]}}
  changes: {metadata: {labels: {stencil.sh/template-uid: u2}}}
- name: a StatefulSet's pod gets the revision's hash, however long the set's name
  object:
    kind: Pod
    metadata:
      labels: {controller-revision-hash: a-name-of-fifty-two-characters-is-the-longest-usable-7d9c6b8f45}
      ownerReferences: [{kind: StatefulSet, uid: 0b1f6c1e-52a7-4d0c-9a53-6f1d2e3c4b5a, controller: true}]
  changes: {metadata: {labels: {stencil.sh/template-uid: 0b1f6c1e-52a7-4d0c-9a53-6f1d2e3c4b5a-7d9c6b8f45}}}
- name: a stamp that the pod came with is replaced
  object: {kind: Pod, metadata: {labels: {stencil.sh/template-uid: forged}, ownerReferences: [{kind: Job, uid: u1, controller: true}]}}
  changes: {metadata: {labels: {stencil.sh/template-uid: u1}}}
- name: a pod without a controller loses the stamp it came with
  object: {kind: Pod, metadata: {labels: {app: web, stencil.sh/template-uid: restored}}}
  changes: {metadata: {labels: {stencil.sh/template-uid: null}}}
- name: a UID that is no label value gives no stamp
  object: {kind: Pod, metadata: {ownerReferences: [{kind: Job, uid: 'a "quoted" UID', controller: true}]}}
- name: a pod that names the namespace's instance is stamped
  namespaceLabels: {stencil.sh/scheduler: agents}
  object: {kind: Pod, metadata: {ownerReferences: [{kind: Job, uid: u1, controller: true}]}, spec: {schedulerName: agents}}
  changes: {metadata: {labels: {stencil.sh/template-uid: u1}}}
- name: another scheduler's pod is not stamped
  object: {kind: Pod, metadata: {ownerReferences: [{kind: Job, uid: u1, controller: true}]}, spec: {schedulerName: volcano}}
