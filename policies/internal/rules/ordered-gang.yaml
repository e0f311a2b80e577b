validation:
  name: ordered-gang
  description: >-
    A StatefulSet that starts its pods in order cannot be a gang: the first pod would
    wait for the second, which is not created until the first is ready.
  kinds: [StatefulSet]
  variables:
  - name: gangs
    expression: >-
      [object.metadata.?annotations[?'stencil.sh/min-member'].orValue('1'),
      variables.podTemplate.?metadata.?annotations[?'stencil.sh/min-member'].orValue('1')]
      .filter(n, n != '1' && n.matches('^[1-9][0-9]{0,8}$'))
  checks:
  - expression: size(variables.gangs) == 0 || object.spec.podManagementPolicy == 'Parallel'
    messageExpression: >-
      'annotation stencil.sh/min-member is "' + variables.gangs[0] +
      '" but this StatefulSet starts its pods one at a time, which would deadlock; set spec.podManagementPolicy to Parallel, or remove the annotation'

examples:
- name: a gang that starts in order is refused
  object: {kind: StatefulSet, metadata: {annotations: {stencil.sh/min-member: "3"}}}
  message: annotation stencil.sh/min-member is "3" but this StatefulSet starts its pods one at a time, which would deadlock; set spec.podManagementPolicy to Parallel, or remove the annotation
- name: a gang that starts in parallel passes
  object: {kind: StatefulSet, metadata: {annotations: {stencil.sh/min-member: "3"}}, spec: {podManagementPolicy: Parallel}}
- name: a minimum of one passes
  object: {kind: StatefulSet, spec: {template: {metadata: {annotations: {stencil.sh/min-member: "1"}}}}}
