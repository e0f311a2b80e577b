scheduler:
  aliases: [alias]
admission:
  mutations:
  - name: team
    when: "'team' in namespaceObject.metadata.labels"
    labels:
      example.com/team: namespaceObject.metadata.labels['team']
  - name: echo-note
    variables:
    - name: note
      expression: object.metadata.?annotations.?note.orValue('no note') // may hold anything
    annotations:
      example.com/echo: |
        'the object says "' + variables.note + '"'
    labels:
      example.com/note: variables.note
  - name: batch-nodes
    when: object.metadata.?labels.?tier.orValue('') == 'batch'
    patch: |
      [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {'pool': 'batch'}}]
  # For some pods this does not apply, and for others it cannot be evaluated.
  - name: careless
    when: object.metadata.?labels.?tier.orValue('') == 'odd'
    patch: |
      [JSONPatch{op: 'add', path: '/spec/nodeSelector/note', value: string(size(object.metadata.annotations['note']))}]
  validations:
  - name: pinned-images
    kinds: [Pod, Deployment, Job, CronJob]
    variables:
    - name: floating
      expression: variables.podTemplate.spec.containers.filter(c, c.image.endsWith(':latest'))
    checks:
    - expression: size(variables.floating) == 0
      messageExpression: "'image ' + variables.floating[0].image + ' is not pinned'"
  - name: stamped-pods
    kinds: [Pod]
    action: warn
    checks:
    - expression: object.metadata.?labels[?'stencil.sh/template-uid'].hasValue()
      message: this pod's "template" isn't known
