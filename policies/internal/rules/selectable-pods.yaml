validation:
  name: selectable-pods
  description: >-
    A workload may not put the stamp in its pod template or its selector, nor select
    pods for lacking a queue. Admission sets those labels, so the controller would
    not recognise its own pods and would create more without end.
  kinds: [Deployment, ReplicaSet, StatefulSet, DaemonSet, ReplicationController, Job, CronJob]
  variables:
  - name: selector
    expression: >-
      request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.?selector.orValue({}) :
      request.kind.kind == 'ReplicationController' ? dyn({'matchLabels': dyn(object).spec.?selector.orValue({})}) :
      dyn(object).spec.?selector.orValue({})
  - name: terms
    expression: variables.selector.?matchExpressions.orValue([])
  checks:
  - expression: >-
      !variables.podTemplate.?metadata.?labels[?'stencil.sh/template-uid'].hasValue()
    message: the pod template must not set the label stencil.sh/template-uid, which Stencil sets on each pod; remove it
    messageExpression: >-
      'the pod template must not set the label stencil.sh/template-uid (here ' +
      strings.quote(variables.podTemplate.metadata.labels['stencil.sh/template-uid']) +
      '), which Stencil sets on each pod; remove it'
  - expression: >-
      !variables.selector.?matchLabels[?'stencil.sh/template-uid'].hasValue() &&
      !variables.terms.exists(t, t.key == 'stencil.sh/template-uid')
    message: the selector must not use the label stencil.sh/template-uid, which Stencil sets on each pod; select by another label
  - expression: >-
      variables.podTemplate.?metadata.?labels[?'stencil.sh/queue'].hasValue() ||
      !variables.terms.exists(t, t.key == 'stencil.sh/queue')
    message: the selector uses the label stencil.sh/queue, which pods may inherit from the namespace; set it in the pod template or select by another label

examples:
- name: an ordinary Deployment passes
  object: {kind: Deployment, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}}}}
- name: a template copied from a stamped pod is refused
  object: {kind: CronJob, spec: {jobTemplate: {spec: {template: {metadata: {labels: {stencil.sh/template-uid: u1}}}}}}}
  message: the pod template must not set the label stencil.sh/template-uid (here "u1"), which Stencil sets on each pod; remove it
- name: a selector that wants unstamped pods is refused
  object: {kind: ReplicaSet, spec: {selector: {matchExpressions: [{key: stencil.sh/template-uid, operator: DoesNotExist}]}}}
  message: the selector must not use the label stencil.sh/template-uid, which Stencil sets on each pod; select by another label
- name: so is a ReplicationController's that names a stamp
  object: {kind: ReplicationController, spec: {selector: {stencil.sh/template-uid: u1}}}
  message: the selector must not use the label stencil.sh/template-uid, which Stencil sets on each pod; select by another label
- name: a selector that wants pods without a queue is refused
  object: {kind: StatefulSet, spec: {selector: {matchExpressions: [{key: stencil.sh/queue, operator: DoesNotExist}]}}}
  message: the selector uses the label stencil.sh/queue, which pods may inherit from the namespace; set it in the pod template or select by another label
- name: a workload older than the rule can still be scaled down
  oldObject: {kind: Deployment, spec: {replicas: 3, template: {metadata: {labels: {stencil.sh/template-uid: u1}}}}}
  object: {kind: Deployment, spec: {replicas: 0, template: {metadata: {labels: {stencil.sh/template-uid: u1}}}}}
