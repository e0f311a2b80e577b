validation:
  name: largest-gang
  description: >-
    Bounds the minimum of a gang, whether a PodGroup of any API or an annotation asks for it.
  kinds: [Deployment, ReplicaSet, StatefulSet, Job, CronJob, PodGroup,
    PodGroup.scheduling.volcano.sh, PodGroup.scheduling.x-k8s.io, PodGroup.scheduling.k8s.io]
  settings:
  - name: members
    description: The largest minimum.
    type: count
    value: 256
  - name: namespaces
    description: Another bound for certain namespaces.
    type: count
    byNamespace: true
    value: {}
  variables:
  - name: spec
    expression: dyn(object).?spec.orValue({})
  - name: job
    expression: variables.spec.?jobTemplate.orValue(dyn(object))
  - name: minimum
    expression: >-
      ([variables.spec.?minMember.orValue(0), variables.spec.?schedulingPolicy.?gang.?minCount.orValue(0)] +
      [variables.job, variables.job.?spec.?template.orValue({})].map(o, ['stencil.sh/min-member', 'scheduling.volcano.sh/group-min-member']
      .map(key, o.?metadata.?annotations[?key].orValue('')).map(n, n.matches('^[+]?0*[0-9]{1,18}$') ? int(n) : 0).max())).max()
  - name: largest
    expression: settings.namespaces[?request.namespace].orValue(settings.members)
  checks:
  - expression: variables.minimum <= variables.largest
    messageExpression: >-
      'the gang needs ' + string(variables.minimum) + ' pods at once, but namespace ' + request.namespace + ' may ask for ' + string(variables.largest) + ' at most'

examples:
- name: a gang within the bound passes
  object: {kind: PodGroup, spec: {minMember: 256}}
- name: a larger one is refused
  settings: {members: 16}
  object: {kind: Job, metadata: {annotations: {stencil.sh/min-member: "32"}}}
  message: the gang needs 32 pods at once, but namespace team-a may ask for 16 at most
- name: so is one of Volcano's
  object: {apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, spec: {minMember: 300}}
  message: the gang needs 300 pods at once, but namespace team-a may ask for 256 at most
- name: a namespace can have more
  settings: {members: 16, namespaces: {team-a: 64}}
  object: {kind: CronJob, spec: {jobTemplate: {spec: {template: {metadata: {annotations: {stencil.sh/min-member: "32"}}}}}}}
