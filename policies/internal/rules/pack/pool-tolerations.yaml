validation:
  name: pool-tolerations
  description: >-
    Keeps the taints of a namespace's nodes for that namespace. No other may tolerate them, also not
    with a toleration for every taint.
  kinds: [Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, ReplicationController, Job, CronJob]
  settings:
  - name: tolerations
    description: Each namespace's own tolerations, as for `node-pool`. Several may share one.
    type: tolerations
    byNamespace: true
    value: {}
  when: >-
    has(variables.podTemplate.spec.tolerations) &&
    variables.podTemplate.spec.tolerations.exists(t, !(has(t.key) && t.key.startsWith('node.kubernetes.io/')) &&
    !settings.tolerations[?request.namespace].orValue([]).exists(own, own.?key == t.?key && own.?value == t.?value && own.?operator == t.?operator))
  variables:
  - name: own
    expression: settings.tolerations[?request.namespace].orValue([])
  - name: foreign
    expression: >-
      variables.podTemplate.spec.?tolerations.orValue([]).filter(t, settings.tolerations.exists(name, theirs, theirs.exists(kept,
      (!has(t.key) || t.?key == kept.?key && (t.?operator.orValue('Equal') != 'Equal' || kept.?operator.orValue('') == 'Exists' || t.?value == kept.?value)) &&
      (!has(t.effect) || !has(kept.effect) || t.effect == kept.effect) &&
      !variables.own.exists(own, own.?key == kept.?key && (own.?operator.orValue('') == 'Exists' || own.?value == kept.?value)))))
  checks:
  - expression: size(variables.foreign) == 0
    messageExpression: >-
      'the toleration for ' + variables.foreign[0].?key.orValue('every taint') + ' reaches nodes that are kept for another namespace; remove or narrow it'

examples:
- name: a namespace may tolerate its own taint
  settings: &pools {tolerations: {team-a: [{key: dedicated, value: research}], team-b: [{key: dedicated, value: production}]}}
  object: {kind: Pod, spec: {tolerations: [{key: dedicated, operator: Equal, value: research}]}}
- name: but not another's
  settings: *pools
  object: {kind: Deployment, spec: {template: {spec: {tolerations: [{key: dedicated, value: production}]}}}}
  message: the toleration for dedicated reaches nodes that are kept for another namespace; remove or narrow it
- name: nor every taint
  settings: *pools
  object: {kind: Pod, spec: {tolerations: [{operator: Exists}]}}
  message: the toleration for every taint reaches nodes that are kept for another namespace; remove or narrow it
- name: a taint that nobody keeps is free
  settings: *pools
  object: {kind: Pod, spec: {tolerations: [{key: spot, operator: Exists}]}}
