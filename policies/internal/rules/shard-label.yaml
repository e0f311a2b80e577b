validation:
  name: shard-label
  description: >-
    A node's `stencil.sh/shard` label, and the annotations of its hand-over, are set, changed
    and removed only by those who may patch `nodeshards/status`: Stencil and cluster
    administrators. Two schedulers could otherwise be given one node.
  kinds: [Node]
  includeStatus: true
  variables:
  - name: before
    expression: >-
      request.operation == 'CREATE' ? dyn({}) : dyn(oldObject.metadata)
  - name: relabelled
    expression: >-
      object.metadata.?labels[?'stencil.sh/shard'] != variables.before.?labels[?'stencil.sh/shard']
  - name: annotated
    expression: >-
      [dyn(object.metadata.?annotations.orValue({})), dyn(variables.before.?annotations.orValue({}))].exists(annotations,
      annotations.exists(key, (key == 'stencil.sh/shard-record' || key.startsWith('shard-released.stencil.sh/')) &&
      object.metadata.?annotations[?key] != variables.before.?annotations[?key]))
  checks:
  - expression: >-
      !variables.relabelled && !variables.annotated ||
      authorizer.group('stencil.sh').resource('nodeshards').subresource('status').check('patch').allowed()
    messageExpression: >-
      (variables.relabelled ? 'label stencil.sh/shard' : 'the record of a node\'s shard') +
      ' can be changed only by Stencil and cluster administrators; edit a NodeShard instead'

examples:
- name: a user who may edit nodes cannot change the label
  unprivileged: true
  oldObject: {kind: Node, metadata: {labels: {stencil.sh/shard: batch}}}
  object: {kind: Node, metadata: {labels: {stencil.sh/shard: agents}}}
  message: label stencil.sh/shard can be changed only by Stencil and cluster administrators; edit a NodeShard instead
- name: nor register a node that has it
  unprivileged: true
  object: {kind: Node, metadata: {labels: {stencil.sh/shard: agents}}}
  message: label stencil.sh/shard can be changed only by Stencil and cluster administrators; edit a NodeShard instead
- name: nor remove the record
  unprivileged: true
  oldObject: {kind: Node, metadata: {annotations: {stencil.sh/shard-record: "{}"}}}
  object: {kind: Node}
  message: the record of a node's shard can be changed only by Stencil and cluster administrators; edit a NodeShard instead
- name: that user can change any other label
  unprivileged: true
  oldObject: {kind: Node, metadata: {labels: {stencil.sh/shard: batch}, annotations: {stencil.sh/shard-record: "{}"}}}
  object: {kind: Node, metadata: {labels: {stencil.sh/shard: batch, pool: spot}, annotations: {stencil.sh/shard-record: "{}"}}}
- name: an administrator can remove the label
  oldObject: {kind: Node, metadata: {labels: {stencil.sh/shard: batch}}}
  object: {kind: Node}
