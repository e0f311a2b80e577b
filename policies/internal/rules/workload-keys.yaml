validation:
  name: workload-keys
  description: >-
    Warns of a label or annotation of Stencil's that is misspelt, or in a place where it has no effect.
  kinds: [Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, ReplicationController, Job, CronJob, PodGroup]
  action: warn
  # A warning on what a controller creates would reach nobody. The stamp tells most of those pods at no cost.
  objectSelector: {matchExpressions: [{key: stencil.sh/template-uid, operator: DoesNotExist}]}
  when: "!has(dyn(object.metadata).ownerReferences)"
  settings:
  - name: pattern
    description: Matches the keys that seem to be meant for Stencil.
    type: string
    value: (?i)^(stencil[.]sh/.*|(.*[.])?s[ten]{2,4}[cs][ile]{1,3}([.][a-z]+)?[/._-](queue|pod-?group|min-?member|preemptible|expected-?runtime))$
  variables:
  - name: kind
    expression: request.kind.kind
  - name: job
    expression: dyn(object).spec.?jobTemplate.orValue({})
  - name: template
    expression: variables.job.?spec.orValue(dyn(object).spec).?template.orValue({})
  - name: places
    expression: "[dyn(object), dyn(variables.job), dyn(variables.template)]"
  - name: work
    expression: "['label stencil.sh/queue', 'label stencil.sh/preemptible', 'annotation stencil.sh/expected-runtime']"
  - name: member
    expression: "['label stencil.sh/pod-group', 'label stencil.sh/role']"
  - name: podsGang
    expression: >-
      variables.template.?metadata.?labels[?'stencil.sh/pod-group'].hasValue() ? [] :
      ['annotation stencil.sh/min-member', 'annotation stencil.sh/gang', 'annotation stencil.sh/topology-required',
      'annotation stencil.sh/topology-preferred', 'annotation stencil.sh/shortfall-policy']
  - name: gang
    expression: "variables.kind in ['Pod', 'DaemonSet', 'ReplicationController'] ? [] : variables.podsGang"
  - name: routed
    expression: >-
      variables.kind != 'DaemonSet' || variables.template.spec.schedulerName != 'default-scheduler' ||
      variables.template.spec.containers.exists(c, c.?resources.?limits.orValue({}).exists(name, name.startsWith('nvidia.com/gpu')))
  - name: read
    expression: >-
      [variables.kind == 'Pod' ? variables.work + variables.member :
      variables.kind == 'PodGroup' ? ['label stencil.sh/preemptible'] :
      variables.kind in ['CronJob', 'DaemonSet'] ? [] : variables.work + variables.gang,
      variables.work + variables.gang,
      variables.routed ? variables.work + variables.member + variables.podsGang : []]
  - name: keys
    expression: >-
      variables.places.map(p, p.?metadata.?labels.orValue({}).map(key, key.matches(settings.pattern), 'label ' + key) +
      p.?metadata.?annotations.orValue({}).map(key, key.matches(settings.pattern), 'annotation ' + key))
  # Stencil writes some keys itself, and other guards speak of some. Tools copy a template's labels to its workload.
  - name: stray
    expression: >-
      variables.keys.transformList(i, keys, keys.filter(key, !(key in variables.read[i]) &&
      !(key in ['label stencil.sh/template-uid', 'annotation stencil.sh/charged-queue', 'annotation stencil.sh/gpu-lock-revoked',
      'annotation stencil.sh/backfill-until', 'annotation stencil.sh/backfill-for'] &&
      (variables.kind == 'Pod' || i == 2 && key.startsWith('label'))) &&
      !(variables.kind == 'CronJob' && key == 'annotation stencil.sh/min-member') &&
      !(i < 2 && (key in variables.keys[2] || i == 0 && key in variables.keys[1]))))
  - name: advice
    expression: >-
      variables.read.map(keys, size(keys) == 0 ? 'Stencil reads none there' : 'there Stencil reads only ' + keys.join(', '))
  - name: values
    expression: >-
      variables.places.map(p, p.?metadata.?labels[?'stencil.sh/preemptible'].orValue('true'))
      .filter(value, !value.matches('^([01tTfF]|true|True|TRUE|false|False|FALSE)$'))
  checks:
  - expression: size(variables.stray[0]) == 0
    messageExpression: variables.stray[0].min() + ' has no effect on this ' + variables.kind + '; ' + variables.advice[0]
  - expression: size(variables.stray[1]) == 0
    messageExpression: variables.stray[1].min() + ' has no effect on this job template; ' + variables.advice[1]
  - expression: size(variables.stray[2]) == 0
    messageExpression: variables.stray[2].min() + ' has no effect on the pod template of this ' + variables.kind + '; ' + variables.advice[2]
  - expression: size(variables.values) == 0
    messageExpression: >-
      'label stencil.sh/preemptible is ' + strings.quote(variables.values[0]) + ', which has no effect; write "true" or "false"'
  - expression: >-
      variables.kind in ['Job', 'CronJob', 'Pod', 'PodGroup'] || variables.places.all(p, p.?metadata.?annotations[?'stencil.sh/gang'].orValue('') != 'true')
    message: 'annotation stencil.sh/gang: "true" has no effect on this kind; give the minimum in stencil.sh/min-member'
  - expression: >-
      variables.kind in ['Pod', 'PodGroup'] || !variables.places.exists(p, p.?metadata.?annotations[?'stencil.sh/shortfall-policy'].hasValue()) ||
      variables.places.exists(p, p.?metadata.?annotations.orValue({}).exists(key,
      key in ['stencil.sh/gang', 'stencil.sh/min-member', 'scheduling.volcano.sh/group-min-member'] || key.startsWith('stencil.sh/topology-')))
    message: annotation stencil.sh/shortfall-policy has no effect without a gang; add stencil.sh/min-member

examples:
- name: keys in their places pass
  object:
    kind: Job
    metadata: {labels: {stencil.sh/queue: research}, annotations: {stencil.sh/min-member: "1", stencil.sh/expected-runtime: 2h}}
    spec: {template: {metadata: {labels: {stencil.sh/preemptible: "false"}}}}
- name: so does a copy of a template's label on its workload
  object: {kind: Deployment, metadata: {labels: {stencil.sh/pod-group: train}}, spec: {template: {metadata: {labels: {stencil.sh/pod-group: train}}}}}
- name: a misspelt key gets a warning
  object: {kind: Pod, metadata: {labels: {stencil.sh/qeue: research}}}
  message: label stencil.sh/qeue has no effect on this Pod; there Stencil reads only label stencil.sh/queue, label stencil.sh/preemptible, annotation stencil.sh/expected-runtime, label stencil.sh/pod-group, label stencil.sh/role
- name: so does a misspelt prefix
  object: {kind: CronJob, spec: {jobTemplate: {metadata: {labels: {stencil.io/queue: research}}}}}
  message: label stencil.io/queue has no effect on this job template; there Stencil reads only label stencil.sh/queue, label stencil.sh/preemptible, annotation stencil.sh/expected-runtime, annotation stencil.sh/min-member, annotation stencil.sh/gang, annotation stencil.sh/topology-required, annotation stencil.sh/topology-preferred, annotation stencil.sh/shortfall-policy
- name: and an annotation that should be a label
  object: {kind: ReplicationController, spec: {template: {metadata: {annotations: {stencil.sh/queue: research}}}}}
  message: annotation stencil.sh/queue has no effect on the pod template of this ReplicationController; there Stencil reads only label stencil.sh/queue, label stencil.sh/preemptible, annotation stencil.sh/expected-runtime, label stencil.sh/pod-group, label stencil.sh/role, annotation stencil.sh/min-member, annotation stencil.sh/gang, annotation stencil.sh/topology-required, annotation stencil.sh/topology-preferred, annotation stencil.sh/shortfall-policy
- name: pods that name a group take their minimum from that
  object: {kind: Job, metadata: {annotations: {stencil.sh/min-member: "1"}}, spec: {template: {metadata: {labels: {stencil.sh/pod-group: train}}}}}
  message: annotation stencil.sh/min-member has no effect on this Job; there Stencil reads only label stencil.sh/queue, label stencil.sh/preemptible, annotation stencil.sh/expected-runtime
- name: a CronJob's own labels do not reach its Jobs
  object: {kind: CronJob, metadata: {labels: {stencil.sh/queue: research}}}
  message: label stencil.sh/queue has no effect on this CronJob; Stencil reads none there
- name: a PodGroup names its queue in its spec
  object: {kind: PodGroup, metadata: {labels: {stencil.sh/queue: research}}, spec: {minMember: 2}}
  message: label stencil.sh/queue has no effect on this PodGroup; there Stencil reads only label stencil.sh/preemptible
- name: a value that means nothing gets a warning
  object: {kind: Job, metadata: {labels: {stencil.sh/preemptible: never}}}
  message: label stencil.sh/preemptible is "never", which has no effect; write "true" or "false"
- name: only a Job is a gang of its whole size
  object: {kind: Deployment, metadata: {annotations: {stencil.sh/gang: "true"}}}
  message: 'annotation stencil.sh/gang: "true" has no effect on this kind; give the minimum in stencil.sh/min-member'
- name: only a gang can fall short
  object: {kind: Job, metadata: {annotations: {stencil.sh/shortfall-policy: Restart}}}
  message: annotation stencil.sh/shortfall-policy has no effect without a gang; add stencil.sh/min-member
