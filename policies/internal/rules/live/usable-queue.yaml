validation:
  name: usable-queue
  description: >-
    Warns of a workload whose queue is missing, closed, or not for its namespace. Its
    pods would be created, and wait.
  kinds: [Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, ReplicationController, Job, CronJob, PodGroup]
  action: warn
  # A warning on what a controller creates would reach nobody. The stamp tells most of those pods at no cost.
  objectSelector: {matchExpressions: [{key: stencil.sh/template-uid, operator: DoesNotExist}]}
  when: "!has(dyn(object.metadata).ownerReferences)"
  settings:
  - name: queues
    description: Each queue's namespaceSelector, as a list of `[[key, operator], values]`.
    value: {}
  - name: closed
    description: The queues that are closed.
    type: strings
    value: []
  variables:
  - name: queues
    expression: settings.queues
  - name: labels
    expression: namespaceObject.metadata.labels
  - name: workload
    expression: dyn(object).spec.?jobTemplate.orValue(dyn(object))
  - name: template
    expression: variables.workload.spec.?template.orValue(variables.workload)
  - name: inherited
    expression: "variables.labels[?'stencil.sh/queue'].orValue('') == '' ? 'default' : variables.labels['stencil.sh/queue']"
  - name: queue
    expression: >-
      (([dyn(object).spec.?queue.orValue('')] + [variables.template, request.kind.kind == 'DaemonSet' ? variables.template : variables.workload].map(o,
      o.?metadata.?labels[?'stencil.sh/queue'].orValue('') != '' ? o.metadata.labels['stencil.sh/queue'] :
      o.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('')))
      .filter(name, !(name in ['', 'default', variables.inherited])) + [variables.inherited])[0]
  # A group that the pods name has the last word on their queue, and is judged itself.
  - name: elsewhere
    expression: >-
      request.kind.kind == 'PodGroup' ? dyn(object).spec.?queue.orValue('') == '' :
      variables.template.?metadata.?labels.orValue({}).exists(key, key in ['stencil.sh/pod-group', 'scheduling.x-k8s.io/pod-group']) ||
      variables.template.?metadata.?annotations[?'scheduling.k8s.io/group-name'].hasValue() ||
      has(variables.template.spec.nodeName) ||
      request.kind.kind == 'DaemonSet' && variables.template.spec.schedulerName == 'default-scheduler' &&
      !variables.template.spec.containers.exists(c, c.?resources.?limits.orValue({}).exists(name, name.startsWith('nvidia.com/gpu'))) ||
      !(variables.template.spec.schedulerName in ['default-scheduler', 'stencil', variables.labels[?'stencil.sh/scheduler'].orValue('')] + settings.aliases)
  checks:
  - expression: variables.elsewhere || variables.queue == 'default' || variables.queue in variables.queues
    messageExpression: >-
      'there is no queue ' + strings.quote(variables.queue) + ', so the pods will wait until it is created'
  - expression: variables.elsewhere || !(variables.queue in settings.closed)
    messageExpression: >-
      'queue ' + variables.queue + ' is closed, so new pods will wait until it opens'
  - expression: >-
      variables.elsewhere || variables.queues[?variables.queue].orValue([]).all(term,
      (term[0][0] in variables.labels && (size(term[1]) == 0 || variables.labels[term[0][0]] in term[1])) == (term[0][1] in ['In', 'Exists']))
    messageExpression: >-
      'namespace ' + request.namespace + ' may not use queue ' + variables.queue + ', so the pods will wait; name another queue'

examples:
- name: a queue that the namespace may use passes
  settings: {queues: {research: [[[team, In], [a, b]]]}}
  namespaceLabels: {team: a}
  object: {kind: Job, spec: {template: {metadata: {labels: {stencil.sh/queue: research}}}}}
- name: the default queue needs no Queue
  object: {kind: Pod}
- name: a misspelt queue gets a warning
  settings: {queues: {research: []}}
  object: {kind: Deployment, spec: {template: {metadata: {labels: {stencil.sh/queue: reserch}}}}}
  message: there is no queue "reserch", so the pods will wait until it is created
- name: so does a closed one, here on the workload itself
  settings: {queues: {research: []}, closed: [research]}
  object: {kind: Job, metadata: {labels: {stencil.sh/queue: research}}}
  message: queue research is closed, so new pods will wait until it opens
- name: and one of other namespaces
  settings: {queues: {research: [[[team, In], [b]]]}}
  namespaceLabels: {team: a}
  object: {kind: PodGroup, spec: {minMember: 2, queue: research}}
  message: namespace team-a may not use queue research, so the pods will wait; name another queue
- name: the namespace's own queue counts too
  namespaceLabels: {stencil.sh/queue: gone}
  object: {kind: CronJob}
  message: there is no queue "gone", so the pods will wait until it is created
- name: a DaemonSet has a queue only if it asks for a GPU
  namespaceLabels: {stencil.sh/queue: gone}
  object: {kind: DaemonSet}
- name: another scheduler's queue is not judged
  object: {kind: Pod, metadata: {annotations: {scheduling.volcano.sh/queue-name: theirs}}, spec: {schedulerName: volcano}}
