validation:
  name: gang-size
  description: >-
    A gang whose minimum is above the number of pods that its workload runs at once
    does not start. This is only a warning, since the workload may be scaled up later.
  kinds: [Deployment, StatefulSet, Job, CronJob]
  action: warn
  variables:
  - name: minimum
    expression: >-
      [dyn(object), dyn(object).spec.?jobTemplate.orValue({}), dyn(variables.podTemplate)]
      .map(o, o.?metadata.?annotations[?'stencil.sh/min-member'].orValue(''))
      .map(n, n.matches('^[1-9][0-9]{0,8}$') ? int(n) : 0).max()
  - name: spec
    expression: dyn(object).spec.?jobTemplate.orValue(dyn(object)).spec
  - name: field
    expression: >-
      !request.kind.kind.endsWith('Job') ? 'replicas' :
      has(variables.spec.completions) && variables.spec.completions < variables.spec.?parallelism.orValue(1) ? 'completions' :
      'parallelism'
  - name: pods
    expression: >-
      variables.field == 'replicas' ? variables.spec.?replicas.orValue(1) :
      variables.field == 'completions' ? variables.spec.completions :
      variables.spec.?parallelism.orValue(1)
  checks:
  - expression: variables.minimum <= variables.pods
    messageExpression: >-
      'annotation stencil.sh/min-member is "' + string(variables.minimum) + '" but ' + variables.field + ' is ' +
      string(variables.pods) + ', so the gang cannot start; raise ' + variables.field + ' or lower the minimum'

examples:
- name: a minimum equal to the replicas passes
  object: {kind: Deployment, metadata: {annotations: {stencil.sh/min-member: "4"}}, spec: {replicas: 4}}
- name: a minimum above the replicas gets a warning
  object: {kind: Deployment, metadata: {annotations: {stencil.sh/min-member: "4"}}, spec: {replicas: 3}}
  message: annotation stencil.sh/min-member is "4" but replicas is 3, so the gang cannot start; raise replicas or lower the minimum
- name: so does one above a CronJob's parallelism
  object: {kind: CronJob, spec: {jobTemplate: {spec: {template: {metadata: {annotations: {stencil.sh/min-member: "2"}}}}}}}
  message: annotation stencil.sh/min-member is "2" but parallelism is 1, so the gang cannot start; raise parallelism or lower the minimum
- name: a Job never runs more pods than its completions
  object: {kind: Job, metadata: {annotations: {stencil.sh/min-member: "4"}}, spec: {parallelism: 8, completions: 2}}
  message: annotation stencil.sh/min-member is "4" but completions is 2, so the gang cannot start; raise completions or lower the minimum
- name: a workload that is no gang can be scaled to nothing
  object: {kind: StatefulSet, spec: {replicas: 0}}
