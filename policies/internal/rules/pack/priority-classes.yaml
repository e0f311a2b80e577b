validation:
  name: priority-classes
  description: >-
    Pods may use only the listed priority classes, or none. If the cluster has a class with
    `globalDefault`, list it, since pods get its name.
  kinds: [Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, ReplicationController, Job, CronJob]
  settings:
  - name: allowed
    description: The classes that every namespace may use.
    type: names
    value: []
  - name: namespaces
    description: Further classes for certain namespaces.
    type: names
    byNamespace: true
    value: {}
  when: >-
    has(variables.podTemplate.spec.priorityClassName) && !(variables.podTemplate.spec.priorityClassName in settings.allowed)
  variables:
  - name: class
    expression: variables.podTemplate.spec.?priorityClassName.orValue('')
  - name: allowed
    expression: settings.allowed + settings.namespaces[?request.namespace].orValue([])
  checks:
  - expression: variables.class == '' || variables.class in variables.allowed
    messageExpression: >-
      'namespace ' + request.namespace + ' may not use the priority class ' + variables.class + '; name ' +
      (size(variables.allowed) == 0 ? 'none' : variables.allowed.join(' or '))

examples:
- name: a pod with no class passes
  object: {kind: Pod}
- name: so does one with a listed class
  settings: {allowed: [low, normal]}
  object: {kind: Pod, spec: {priorityClassName: low}}
- name: any other is refused
  settings: {allowed: [low, normal], namespaces: {payments: [critical]}}
  object: {kind: Deployment, spec: {template: {spec: {priorityClassName: critical}}}}
  message: namespace team-a may not use the priority class critical; name low or normal
- name: except in a namespace that has it
  settings: {namespaces: {payments: [critical]}}
  namespace: payments
  object: {kind: Deployment, spec: {template: {spec: {priorityClassName: critical}}}}
