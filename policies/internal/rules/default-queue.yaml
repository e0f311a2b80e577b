mutation:
  name: default-queue
  description: Gives a pod that names no queue the one in its namespace's `stencil.sh/queue` label.
  when: >-
    'stencil.sh/queue' in namespaceObject.metadata.labels &&
    !object.metadata.?labels[?'stencil.sh/queue'].hasValue()
  labels:
    stencil.sh/queue: namespaceObject.metadata.labels['stencil.sh/queue']

examples:
- name: a pod inherits its namespace's queue
  namespaceLabels: {stencil.sh/queue: research}
  object: {kind: Pod}
  changes: {metadata: {labels: {stencil.sh/queue: research}}}
- name: a pod's own queue stays
  namespaceLabels: {stencil.sh/queue: research}
  object: {kind: Pod, metadata: {labels: {stencil.sh/queue: urgent}}}
- name: a namespace without a queue adds nothing
  object: {kind: Pod}
