mutation:
  name: node-pool
  description: >-
    Sends a namespace's pods to its nodes. They get its node selector, which wins over their own for
    the same keys, and its tolerations. `pool-tolerations` keeps other namespaces out, and `no-queue-escape`
    refuses the pods that no mutation would reach.
  settings:
  - name: nodeSelector
    description: The labels of each namespace's nodes.
    type: labels
    byNamespace: true
    value: {}
  - name: tolerations
    description: The tolerations for their taints.
    type: tolerations
    byNamespace: true
    value: {}
  when: namespaceObject.metadata.name in settings.nodeSelector || namespaceObject.metadata.name in settings.tolerations
  patch: >-
    (!has(object.spec.nodeSelector) ?
    [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: settings.nodeSelector[?namespaceObject.metadata.name].orValue({})}] :
    settings.nodeSelector[?namespaceObject.metadata.name].orValue({}).transformList(key, value,
    JSONPatch{op: 'add', path: '/spec/nodeSelector/' + jsonpatch.escapeKey(key), value: value})) +
    (!has(object.spec.tolerations) ?
    [JSONPatch{op: 'add', path: '/spec/tolerations', value: settings.tolerations[?namespaceObject.metadata.name].orValue([])}] :
    settings.tolerations[?namespaceObject.metadata.name].orValue([]).map(t, JSONPatch{op: 'add', path: '/spec/tolerations/-', value: t}))

examples:
- name: a pod gets its namespace's selector and tolerations
  settings:
    nodeSelector: {team-a: {example.com/pool: research}}
    tolerations: {team-a: [{key: dedicated, value: research, effect: NoSchedule}]}
  object: {kind: Pod}
  changes: {spec: {nodeSelector: {example.com/pool: research}, tolerations: [{key: dedicated, value: research, effect: NoSchedule}]}}
- name: it cannot choose another pool
  settings: {nodeSelector: {team-a: {pool: research}}}
  object: {kind: Pod, spec: {nodeSelector: {pool: production, disk: ssd}}}
  changes: {spec: {nodeSelector: {pool: research}}}
- name: other namespaces are left alone
  settings: {nodeSelector: {team-b: {pool: production}}}
  object: {kind: Pod}
