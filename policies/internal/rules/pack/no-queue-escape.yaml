validation:
  name: no-queue-escape
  description: >-
    A pod may not name its node or another scheduler, since no queue could then hold it back.
    A pod that was not routed, as while the webhook is down, is refused too, and its controller tries again. DaemonSets and
    a kubelet's mirror pods pass.
  kinds: [Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, ReplicationController, Job, CronJob]
  settings:
  - name: schedulers
    description: Further schedulers that pods may name. Stencil, its aliases and the namespace's instance need no mention.
    type: names
    value: []
  when: >-
    (has(variables.podTemplate.spec.nodeName) || variables.podTemplate.spec.schedulerName != 'stencil') &&
    !(request.kind.kind == 'Pod' && request.operation == 'UPDATE')
  variables:
  - name: scheduler
    expression: variables.podTemplate.spec.schedulerName
  # Anyone can write a mirror's annotation or an owner, so the user must also have the right that goes with it.
  - name: system
    expression: >-
      request.kind.kind == 'Pod' &&
      (object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue() &&
      authorizer.group('').resource('nodes').subresource('status').name(variables.podTemplate.spec.?nodeName.orValue('')).check('patch').allowed() ||
      dyn(object.metadata).?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet') && variables.scheduler == 'default-scheduler' &&
      authorizer.group('apps').resource('daemonsets').subresource('status').namespace(request.namespace).check('update').allowed())
  checks:
  - expression: "!has(variables.podTemplate.spec.nodeName) || variables.system"
    message: nodeName would take the pod past its queue; use a nodeSelector for kubernetes.io/hostname instead
  - expression: >-
      variables.scheduler in ['default-scheduler', 'stencil', namespaceObject.metadata.labels[?'stencil.sh/scheduler'].orValue('')] +
      settings.aliases + settings.schedulers
    messageExpression: >-
      'the scheduler ' + variables.scheduler + ' would take the pod past its queue; remove schedulerName'
  - expression: >-
      request.kind.kind != 'Pod' || variables.scheduler != 'default-scheduler' || 'default-scheduler' in settings.schedulers ||
      has(variables.podTemplate.spec.nodeName) || variables.system
    message: the pod was not routed to Stencil, so no queue would hold it; try again, or ask an administrator to run "stencil policies status"

examples:
- name: a pod that is routed passes
  object: {kind: Pod}
- name: a node's name is refused
  object: {kind: Job, spec: {template: {spec: {nodeName: node-1}}}}
  message: nodeName would take the pod past its queue; use a nodeSelector for kubernetes.io/hostname instead
- name: so is another scheduler
  object: {kind: Pod, spec: {schedulerName: yunikorn}}
  message: the scheduler yunikorn would take the pod past its queue; remove schedulerName
- name: unless it is listed
  settings: {schedulers: [yunikorn]}
  object: {kind: Pod, spec: {schedulerName: yunikorn}}
- name: a DaemonSet's pod passes
  object: {kind: Pod, metadata: {ownerReferences: [{kind: DaemonSet, uid: u1, controller: true}]}}
- name: a user who only claims that owner is refused
  unprivileged: true
  object: {kind: Pod, metadata: {ownerReferences: [{kind: DaemonSet, uid: u1, controller: true}]}}
  message: the pod was not routed to Stencil, so no queue would hold it; try again, or ask an administrator to run "stencil policies status"
