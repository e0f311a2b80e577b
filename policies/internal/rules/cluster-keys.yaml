validation:
  name: cluster-keys
  description: >-
    Does for namespaces, nodes and queues what `workload-keys` does for workloads. It also
    judges namespaces that are not enabled, since a misspelt label may be why.
  kinds: [Namespace, Node, Queue]
  action: warn
  # Kubelets and controllers write nodes often, and read no warning.
  when: request.kind.kind != 'Node' || !request.userInfo.username.startsWith('system:')
  settings:
  - name: pattern
    description: Matches the keys that seem to be meant for Stencil.
    type: string
    value: (?i)^(stencil[.]sh/.*|(.*[.])?s[ten]{2,4}[cs][ile]{1,3}([.][a-z]+)?[/._-](queue|scheduling|scheduler|shard))$
  variables:
  - name: read
    expression: >-
      {'Namespace': ['label stencil.sh/scheduling', 'label stencil.sh/scheduler', 'label stencil.sh/queue'],
      'Node': ['label stencil.sh/shard']}[?request.kind.kind].orValue([])
  - name: stray
    expression: >-
      (object.metadata.?labels.orValue({}).map(key, key.matches(settings.pattern), 'label ' + key) +
      object.metadata.?annotations.orValue({}).map(key, key.matches(settings.pattern), 'annotation ' + key))
      .filter(key, !(key in variables.read) &&
      !(request.kind.kind == 'Node' && key in ['annotation stencil.sh/shard-record', 'annotation stencil.sh/gpu-lock-owner']))
  - name: scheduling
    expression: object.metadata.?labels[?'stencil.sh/scheduling'].orValue('enabled')
  checks:
  - expression: size(variables.stray) == 0
    messageExpression: >-
      variables.stray.min() + ' has no effect on a ' + request.kind.kind + '; ' +
      (size(variables.read) == 0 ? 'Stencil reads none there' : 'there Stencil reads only ' + variables.read.join(', '))
  - expression: request.kind.kind != 'Namespace' || variables.scheduling in ['enabled', 'disabled']
    messageExpression: >-
      'label stencil.sh/scheduling is ' + strings.quote(variables.scheduling) + ', which has no effect; write "enabled"'

examples:
- name: a namespace's labels pass
  object: {kind: Namespace, metadata: {labels: {stencil.sh/scheduling: enabled, stencil.sh/queue: research}}}
- name: a misspelt one gets a warning
  object: {kind: Namespace, metadata: {labels: {stencil.sh/schedulng: enabled}}}
  message: label stencil.sh/schedulng has no effect on a Namespace; there Stencil reads only label stencil.sh/scheduling, label stencil.sh/scheduler, label stencil.sh/queue
- name: so does another word for enabled
  object: {kind: Namespace, metadata: {labels: {stencil.sh/scheduling: "true"}}}
  message: label stencil.sh/scheduling is "true", which has no effect; write "enabled"
- name: a node belongs to no queue
  object: {kind: Node, metadata: {labels: {stencil.sh/queue: research}}}
  message: label stencil.sh/queue has no effect on a Node; there Stencil reads only label stencil.sh/shard
