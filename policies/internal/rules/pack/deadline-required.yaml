validation:
  name: deadline-required
  description: >-
    A Job, a CronJob, or a pod that ends and has no owner must have `activeDeadlineSeconds`. Stencil then
    knows when its room comes free.
  kinds: [Pod, Job, CronJob]
  settings:
  - name: longest
    description: The longest deadline, in seconds.
    type: count
    value: 2592000
  when: >-
    variables.podTemplate.spec.restartPolicy != 'Always' &&
    (request.kind.kind != 'Pod' || !has(dyn(object.metadata).ownerReferences))
  variables:
  - name: deadlines
    expression: >-
      [dyn(object).spec.?jobTemplate.orValue(dyn(object)).spec, dyn(variables.podTemplate.spec)]
      .map(spec, has(spec.activeDeadlineSeconds), int(spec.activeDeadlineSeconds))
  checks:
  - expression: size(variables.deadlines) > 0
    message: work that ends needs a deadline; set activeDeadlineSeconds
  - expression: size(variables.deadlines) == 0 || variables.deadlines.min() <= settings.longest
    messageExpression: >-
      'activeDeadlineSeconds is ' + string(variables.deadlines.min()) + ' but may be ' + string(settings.longest) + ' at most'

examples:
- name: a Job with a deadline passes
  object: {kind: Job, spec: {activeDeadlineSeconds: 3600, template: {spec: {restartPolicy: Never}}}}
- name: so does one on the pod template
  object: {kind: CronJob, spec: {jobTemplate: {spec: {template: {spec: {restartPolicy: Never, activeDeadlineSeconds: 600}}}}}}
- name: a Job without one is refused
  object: {kind: Job, spec: {template: {spec: {restartPolicy: OnFailure}}}}
  message: work that ends needs a deadline; set activeDeadlineSeconds
- name: so is a deadline that is too long
  settings: {longest: 86400}
  object: {kind: Pod, spec: {restartPolicy: Never, activeDeadlineSeconds: 604800}}
  message: activeDeadlineSeconds is 604800 but may be 86400 at most
- name: a Job's pod needs none of its own
  object: {kind: Pod, metadata: {ownerReferences: [{kind: Job, uid: u1, controller: true}]}, spec: {restartPolicy: Never}}
