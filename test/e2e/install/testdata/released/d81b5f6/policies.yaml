---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-pods
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: '!has(object.spec.nodeName) && !(has(object.metadata.annotations)
      && ''kubernetes.io/config.mirror'' in object.metadata.annotations) && !(has(object.metadata.ownerReferences)
      && object.metadata.ownerReferences.exists(o, o.kind == ''DaemonSet'' && o.?controller.orValue(false)))'
    name: schedulable
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
      scope: '*'
  mutations:
  - jsonPatch:
      expression: |-
        !(object.spec.schedulerName in ['default-scheduler', 'stencil'] || object.spec.schedulerName == namespaceObject.metadata.labels[?'stencil.sh/scheduler'].orValue('')) ? [] :
        (!has(object.metadata.labels) && (('stencil.sh/queue' in namespaceObject.metadata.labels && !object.metadata.?labels[?'stencil.sh/queue'].hasValue()) && variables.default_queueLabel0.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') || variables.stampLabel0.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') || ('team' in namespaceObject.metadata.labels) && variables.teamLabel0.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')) ? [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}] : []) +
        (('stencil.sh/queue' in namespaceObject.metadata.labels && !object.metadata.?labels[?'stencil.sh/queue'].hasValue()) ? (variables.default_queueLabel0.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') ? [JSONPatch{op: 'add', path: '/metadata/labels/stencil.sh~1queue', value: variables.default_queueLabel0}] : object.metadata.?labels[?'stencil.sh/queue'].hasValue() ? [JSONPatch{op: 'remove', path: '/metadata/labels/stencil.sh~1queue'}] : []) : []) +
        (variables.gpu_countVar_init.transformList(i, l, ('nvidia.com/gpumem' in l || 'nvidia.com/gpumem-percentage' in l || 'nvidia.com/gpucores' in l) && !('nvidia.com/gpu' in l), JSONPatch{op: 'add', path: '/spec/initContainers/' + string(i) + '/resources/limits/nvidia.com~1gpu', value: '1'}) + variables.gpu_countVar_app.transformList(i, l, ('nvidia.com/gpumem' in l || 'nvidia.com/gpumem-percentage' in l || 'nvidia.com/gpucores' in l) && !('nvidia.com/gpu' in l), JSONPatch{op: 'add', path: '/spec/containers/' + string(i) + '/resources/limits/nvidia.com~1gpu', value: '1'})) +
        ((object.spec.schedulerName == 'default-scheduler') ? ([JSONPatch{op: 'replace', path: '/spec/schedulerName', value: variables.routeVar_instance == '' ? 'stencil' : variables.routeVar_instance}]) : []) +
        (variables.stampLabel0.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') ? [JSONPatch{op: 'add', path: '/metadata/labels/stencil.sh~1template-uid', value: variables.stampLabel0}] : object.metadata.?labels[?'stencil.sh/template-uid'].hasValue() ? [JSONPatch{op: 'remove', path: '/metadata/labels/stencil.sh~1template-uid'}] : []) +
        (('team' in namespaceObject.metadata.labels) ? (variables.teamLabel0.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') ? [JSONPatch{op: 'add', path: '/metadata/labels/example.com~1team', value: variables.teamLabel0}] : object.metadata.?labels[?'example.com/team'].hasValue() ? [JSONPatch{op: 'remove', path: '/metadata/labels/example.com~1team'}] : []) : [])
    patchType: JSONPatch
  reinvocationPolicy: Never
  variables:
  - expression: namespaceObject.metadata.labels['stencil.sh/queue']
    name: default_queueLabel0
  - expression: object.spec.?initContainers.orValue([]).map(c, c.?resources.?limits.orValue({}))
    name: gpu_countVar_init
  - expression: object.spec.?containers.orValue([]).map(c, c.?resources.?limits.orValue({}))
    name: gpu_countVar_app
  - expression: namespaceObject.metadata.labels[?'stencil.sh/scheduler'].orValue('')
    name: routeVar_instance
  - expression: object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
    name: stampVar_owners
  - expression: object.metadata.?labels[?'controller-revision-hash'].orValue('')
    name: stampVar_revision
  - expression: 'size(variables.stampVar_owners) == 0 ? '''' : variables.stampVar_revision
      == '''' ? variables.stampVar_owners[0].uid : variables.stampVar_owners[0].uid
      + ''-'' + variables.stampVar_revision.substring(variables.stampVar_revision.lastIndexOf(''-'')
      + 1)'
    name: stampLabel0
  - expression: namespaceObject.metadata.labels['team']
    name: teamLabel0
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-pods
spec:
  matchResources:
    matchPolicy: Exact
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - stencil-system
      matchLabels:
        stencil.sh/scheduling: enabled
    objectSelector: {}
  policyName: stencil-pods
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-probe
spec:
  matchResources:
    matchPolicy: Exact
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: stencil-system
    objectSelector:
      matchLabels:
        probe.stencil.sh/policy: r87410e4b41
  policyName: stencil-pods
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-fixed-pod-labels
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - pods
      scope: '*'
  validations:
  - expression: bool(size(variables.changed) == 0)
    messageExpression: string('label ' + variables.changed[0] + ' cannot be changed
      once a pod exists; create a new pod instead')
  - expression: bool(size(variables.foreign) == 0)
    messageExpression: string(variables.foreign[0] + ' cannot be changed once a pod
      is bound; create a new pod instead')
  variables:
  - expression: '[''stencil.sh/template-uid'', ''stencil.sh/pod-group'', ''stencil.sh/queue''].filter(key,
      object.metadata.?labels[?key] != oldObject.metadata.?labels[?key])'
    name: changed
  - expression: '!has(oldObject.spec.nodeName) ? [] : [''scheduling.k8s.io/group-name'',
      ''scheduling.volcano.sh/queue-name''].filter(key, object.metadata.?annotations[?key]
      != oldObject.metadata.?annotations[?key]) + [''scheduling.x-k8s.io/pod-group''].filter(key,
      object.metadata.?labels[?key] != oldObject.metadata.?labels[?key])'
    name: foreign
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-fixed-pod-labels
spec:
  matchResources:
    matchPolicy: Exact
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - stencil-system
      matchLabels:
        stencil.sh/scheduling: enabled
    objectSelector: {}
  policyName: stencil-guard-fixed-pod-labels
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-gang-size
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - deployments
      scope: '*'
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - statefulsets
      scope: '*'
    - apiGroups:
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - jobs
      scope: '*'
    - apiGroups:
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - cronjobs
      scope: '*'
  validations:
  - expression: |-
      (variables.minimum <= variables.pods) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(variables.old_minimum <= variables.old_pods) && ('annotation stencil.sh/min-member is "' + string(variables.old_minimum) + '" but ' + variables.old_field + ' is ' + string(variables.old_pods) + ', so the gang cannot start; raise ' + variables.old_field + ' or lower the minimum') == ('annotation stencil.sh/min-member is "' + string(variables.minimum) + '" but ' + variables.field + ' is ' + string(variables.pods) + ', so the gang cannot start; raise ' + variables.field + ' or lower the minimum'))
    messageExpression: string('annotation stencil.sh/min-member is "' + string(variables.minimum)
      + '" but ' + variables.field + ' is ' + string(variables.pods) + ', so the gang
      cannot start; raise ' + variables.field + ' or lower the minimum')
  variables:
  - expression: 'request.kind.kind == ''CronJob'' ? dyn(object).spec.jobTemplate.spec.template
      : dyn(object).spec.template'
    name: podTemplate
  - expression: 'request.kind.kind == ''CronJob'' ? dyn(oldObject).spec.jobTemplate.spec.template
      : dyn(oldObject).spec.template'
    name: old_podTemplate
  - expression: '[dyn(object), dyn(object).spec.?jobTemplate.orValue({}), dyn(variables.podTemplate)]
      .map(o, o.?metadata.?annotations[?''stencil.sh/min-member''].orValue(''''))
      .map(n, n.matches(''^[1-9][0-9]{0,8}$'') ? int(n) : 0).max()'
    name: minimum
  - expression: '[dyn(oldObject), dyn(oldObject).spec.?jobTemplate.orValue({}), dyn(variables.old_podTemplate)]
      .map(o, o.?metadata.?annotations[?''stencil.sh/min-member''].orValue(''''))
      .map(n, n.matches(''^[1-9][0-9]{0,8}$'') ? int(n) : 0).max()'
    name: old_minimum
  - expression: dyn(object).spec.?jobTemplate.orValue(dyn(object)).spec
    name: spec
  - expression: dyn(oldObject).spec.?jobTemplate.orValue(dyn(oldObject)).spec
    name: old_spec
  - expression: '!request.kind.kind.endsWith(''Job'') ? ''replicas'' : has(variables.spec.completions)
      && variables.spec.completions < variables.spec.?parallelism.orValue(1) ? ''completions''
      : ''parallelism'''
    name: field
  - expression: '!request.kind.kind.endsWith(''Job'') ? ''replicas'' : has(variables.old_spec.completions)
      && variables.old_spec.completions < variables.old_spec.?parallelism.orValue(1)
      ? ''completions'' : ''parallelism'''
    name: old_field
  - expression: 'variables.field == ''replicas'' ? variables.spec.?replicas.orValue(1)
      : variables.field == ''completions'' ? variables.spec.completions : variables.spec.?parallelism.orValue(1)'
    name: pods
  - expression: 'variables.old_field == ''replicas'' ? variables.old_spec.?replicas.orValue(1)
      : variables.old_field == ''completions'' ? variables.old_spec.completions :
      variables.old_spec.?parallelism.orValue(1)'
    name: old_pods
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-gang-size
spec:
  matchResources:
    matchPolicy: Exact
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - stencil-system
      matchLabels:
        stencil.sh/scheduling: enabled
    objectSelector: {}
  policyName: stencil-guard-gang-size
  validationActions:
  - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-gpu-amounts
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: |-
      ((dyn((request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.template : request.kind.kind == 'Job' ? dyn(object).spec.template : request.kind.kind == 'ReplicationController' ? dyn(object).spec.template : request.kind.kind == 'DaemonSet' ? dyn(object).spec.template : request.kind.kind == 'StatefulSet' ? dyn(object).spec.template : request.kind.kind == 'ReplicaSet' ? dyn(object).spec.template : request.kind.kind == 'Deployment' ? dyn(object).spec.template : dyn(object)).?spec.?containers.orValue([])) + dyn((request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.template : request.kind.kind == 'Job' ? dyn(object).spec.template : request.kind.kind == 'ReplicationController' ? dyn(object).spec.template : request.kind.kind == 'DaemonSet' ? dyn(object).spec.template : request.kind.kind == 'StatefulSet' ? dyn(object).spec.template : request.kind.kind == 'ReplicaSet' ? dyn(object).spec.template : request.kind.kind == 'Deployment' ? dyn(object).spec.template : dyn(object)).?spec.?initContainers.orValue([]))).exists(c, has(c.resources) && has(c.resources.limits) && ('nvidia.com/gpumem' in c.resources.limits || 'nvidia.com/gpumem-percentage' in c.resources.limits))) &&
      !(request.operation == 'UPDATE' && has(oldObject.metadata.deletionTimestamp))
    name: when
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - pods
      scope: '*'
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - deployments
      scope: '*'
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - replicasets
      scope: '*'
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - statefulsets
      scope: '*'
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - daemonsets
      scope: '*'
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - replicationcontrollers
      scope: '*'
    - apiGroups:
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - jobs
      scope: '*'
    - apiGroups:
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - cronjobs
      scope: '*'
  validations:
  - expression: |-
      (size(variables.percent) == 0) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(size(variables.old_percent) == 0) && ('nvidia.com/gpumem-percentage is ' + variables.old_percent[0] + ' but must be from 0 to 100; for more than one card, raise nvidia.com/gpu') == ('nvidia.com/gpumem-percentage is ' + variables.percent[0] + ' but must be from 0 to 100; for more than one card, raise nvidia.com/gpu'))
    messageExpression: string('nvidia.com/gpumem-percentage is ' + variables.percent[0]
      + ' but must be from 0 to 100; for more than one card, raise nvidia.com/gpu')
  - expression: |-
      (size(variables.memory) == 0) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(size(variables.old_memory) == 0) && ('nvidia.com/gpumem is ' + variables.old_memory[0] + ' but counts MiB and takes no unit; write ' + string(int((quantity(variables.old_memory[0]).asApproximateFloat() + 1048575.0) / 1048576.0))) == ('nvidia.com/gpumem is ' + variables.memory[0] + ' but counts MiB and takes no unit; write ' + string(int((quantity(variables.memory[0]).asApproximateFloat() + 1048575.0) / 1048576.0))))
    message: nvidia.com/gpumem counts MiB and takes no unit; write a number such as
      4096
    messageExpression: string('nvidia.com/gpumem is ' + variables.memory[0] + ' but
      counts MiB and takes no unit; write ' + string(int((quantity(variables.memory[0]).asApproximateFloat()
      + 1048575.0) / 1048576.0)))
  variables:
  - expression: 'request.kind.kind == ''CronJob'' ? dyn(object).spec.jobTemplate.spec.template
      : request.kind.kind == ''Job'' ? dyn(object).spec.template : request.kind.kind
      == ''ReplicationController'' ? dyn(object).spec.template : request.kind.kind
      == ''DaemonSet'' ? dyn(object).spec.template : request.kind.kind == ''StatefulSet''
      ? dyn(object).spec.template : request.kind.kind == ''ReplicaSet'' ? dyn(object).spec.template
      : request.kind.kind == ''Deployment'' ? dyn(object).spec.template : dyn(object)'
    name: podTemplate
  - expression: 'request.kind.kind == ''CronJob'' ? dyn(oldObject).spec.jobTemplate.spec.template
      : request.kind.kind == ''Job'' ? dyn(oldObject).spec.template : request.kind.kind
      == ''ReplicationController'' ? dyn(oldObject).spec.template : request.kind.kind
      == ''DaemonSet'' ? dyn(oldObject).spec.template : request.kind.kind == ''StatefulSet''
      ? dyn(oldObject).spec.template : request.kind.kind == ''ReplicaSet'' ? dyn(oldObject).spec.template
      : request.kind.kind == ''Deployment'' ? dyn(oldObject).spec.template : dyn(oldObject)'
    name: old_podTemplate
  - expression: variables.podTemplate.?spec.?initContainers.orValue([]).map(c, c.?resources.?limits.orValue({}))
      + variables.podTemplate.?spec.?containers.orValue([]).map(c, c.?resources.?limits.orValue({}))
    name: limits
  - expression: variables.old_podTemplate.?spec.?initContainers.orValue([]).map(c,
      c.?resources.?limits.orValue({})) + variables.old_podTemplate.?spec.?containers.orValue([]).map(c,
      c.?resources.?limits.orValue({}))
    name: old_limits
  - expression: variables.limits.map(l, 'nvidia.com/gpumem-percentage' in l, string(l['nvidia.com/gpumem-percentage']))
      .filter(p, quantity(p).isLessThan(quantity('0')) || quantity(p).isGreaterThan(quantity('100')))
    name: percent
  - expression: variables.old_limits.map(l, 'nvidia.com/gpumem-percentage' in l, string(l['nvidia.com/gpumem-percentage']))
      .filter(p, quantity(p).isLessThan(quantity('0')) || quantity(p).isGreaterThan(quantity('100')))
    name: old_percent
  - expression: variables.limits.map(l, 'nvidia.com/gpumem' in l, string(l['nvidia.com/gpumem']))
      .filter(m, !quantity(m).isLessThan(quantity('1Mi')))
    name: memory
  - expression: variables.old_limits.map(l, 'nvidia.com/gpumem' in l, string(l['nvidia.com/gpumem']))
      .filter(m, !quantity(m).isLessThan(quantity('1Mi')))
    name: old_memory
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-gpu-amounts
spec:
  matchResources:
    matchPolicy: Exact
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - stencil-system
      matchLabels:
        stencil.sh/scheduling: enabled
    objectSelector: {}
  policyName: stencil-guard-gpu-amounts
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-min-member
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - deployments
      scope: '*'
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - statefulsets
      scope: '*'
    - apiGroups:
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - jobs
      scope: '*'
    - apiGroups:
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - cronjobs
      scope: '*'
  validations:
  - expression: |-
      (variables.own.matches('^[1-9][0-9]{0,8}$')) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(variables.old_own.matches('^[1-9][0-9]{0,8}$')) && ('annotation stencil.sh/min-member is ' + strings.quote(variables.old_own) + ' but must be a positive integer; write one such as "4", or remove the annotation') == ('annotation stencil.sh/min-member is ' + strings.quote(variables.own) + ' but must be a positive integer; write one such as "4", or remove the annotation'))
    message: annotation stencil.sh/min-member must be a positive integer; write one
      such as "4", or remove the annotation
    messageExpression: string('annotation stencil.sh/min-member is ' + strings.quote(variables.own)
      + ' but must be a positive integer; write one such as "4", or remove the annotation')
  - expression: |-
      (variables.job.matches('^[1-9][0-9]{0,8}$')) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(variables.old_job.matches('^[1-9][0-9]{0,8}$')) && ('annotation stencil.sh/min-member on the job template is ' + strings.quote(variables.old_job) + ' but must be a positive integer; write one such as "4", or remove the annotation') == ('annotation stencil.sh/min-member on the job template is ' + strings.quote(variables.job) + ' but must be a positive integer; write one such as "4", or remove the annotation'))
    message: annotation stencil.sh/min-member must be a positive integer; write one
      such as "4", or remove the annotation
    messageExpression: string('annotation stencil.sh/min-member on the job template
      is ' + strings.quote(variables.job) + ' but must be a positive integer; write
      one such as "4", or remove the annotation')
  - expression: |-
      (variables.pod.matches('^[1-9][0-9]{0,8}$')) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(variables.old_pod.matches('^[1-9][0-9]{0,8}$')) && ('annotation stencil.sh/min-member on the pod template is ' + strings.quote(variables.old_pod) + ' but must be a positive integer; write one such as "4", or remove the annotation') == ('annotation stencil.sh/min-member on the pod template is ' + strings.quote(variables.pod) + ' but must be a positive integer; write one such as "4", or remove the annotation'))
    message: annotation stencil.sh/min-member must be a positive integer; write one
      such as "4", or remove the annotation
    messageExpression: string('annotation stencil.sh/min-member on the pod template
      is ' + strings.quote(variables.pod) + ' but must be a positive integer; write
      one such as "4", or remove the annotation')
  - expression: |-
      (request.kind.kind != 'CronJob' || !object.metadata.?annotations[?'stencil.sh/min-member'].hasValue()) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(request.kind.kind != 'CronJob' || !oldObject.metadata.?annotations[?'stencil.sh/min-member'].hasValue()))
    message: annotation stencil.sh/min-member has no effect on a CronJob itself; move
      it to spec.jobTemplate.metadata.annotations
  variables:
  - expression: 'request.kind.kind == ''CronJob'' ? dyn(object).spec.jobTemplate.spec.template
      : dyn(object).spec.template'
    name: podTemplate
  - expression: 'request.kind.kind == ''CronJob'' ? dyn(oldObject).spec.jobTemplate.spec.template
      : dyn(oldObject).spec.template'
    name: old_podTemplate
  - expression: object.metadata.?annotations[?'stencil.sh/min-member'].orValue('1')
    name: own
  - expression: oldObject.metadata.?annotations[?'stencil.sh/min-member'].orValue('1')
    name: old_own
  - expression: dyn(object).spec.?jobTemplate.?metadata.?annotations[?'stencil.sh/min-member'].orValue('1')
    name: job
  - expression: dyn(oldObject).spec.?jobTemplate.?metadata.?annotations[?'stencil.sh/min-member'].orValue('1')
    name: old_job
  - expression: variables.podTemplate.?metadata.?annotations[?'stencil.sh/min-member'].orValue('1')
    name: pod
  - expression: variables.old_podTemplate.?metadata.?annotations[?'stencil.sh/min-member'].orValue('1')
    name: old_pod
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-min-member
spec:
  matchResources:
    matchPolicy: Exact
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - stencil-system
      matchLabels:
        stencil.sh/scheduling: enabled
    objectSelector: {}
  policyName: stencil-guard-min-member
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-ordered-gang
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - statefulsets
      scope: '*'
  validations:
  - expression: |-
      (size(variables.gangs) == 0 || object.spec.podManagementPolicy == 'Parallel') ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(size(variables.old_gangs) == 0 || oldObject.spec.podManagementPolicy == 'Parallel') && ('annotation stencil.sh/min-member is "' + variables.old_gangs[0] + '" but this StatefulSet starts its pods one at a time, which would deadlock; set spec.podManagementPolicy to Parallel, or remove the annotation') == ('annotation stencil.sh/min-member is "' + variables.gangs[0] + '" but this StatefulSet starts its pods one at a time, which would deadlock; set spec.podManagementPolicy to Parallel, or remove the annotation'))
    messageExpression: string('annotation stencil.sh/min-member is "' + variables.gangs[0]
      + '" but this StatefulSet starts its pods one at a time, which would deadlock;
      set spec.podManagementPolicy to Parallel, or remove the annotation')
  variables:
  - expression: dyn(object).spec.template
    name: podTemplate
  - expression: dyn(oldObject).spec.template
    name: old_podTemplate
  - expression: '[object.metadata.?annotations[?''stencil.sh/min-member''].orValue(''1''),
      variables.podTemplate.?metadata.?annotations[?''stencil.sh/min-member''].orValue(''1'')]
      .filter(n, n != ''1'' && n.matches(''^[1-9][0-9]{0,8}$''))'
    name: gangs
  - expression: '[oldObject.metadata.?annotations[?''stencil.sh/min-member''].orValue(''1''),
      variables.old_podTemplate.?metadata.?annotations[?''stencil.sh/min-member''].orValue(''1'')]
      .filter(n, n != ''1'' && n.matches(''^[1-9][0-9]{0,8}$''))'
    name: old_gangs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-ordered-gang
spec:
  matchResources:
    matchPolicy: Exact
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - stencil-system
      matchLabels:
        stencil.sh/scheduling: enabled
    objectSelector: {}
  policyName: stencil-guard-ordered-gang
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-selectable-pods
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - deployments
      scope: '*'
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - replicasets
      scope: '*'
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - statefulsets
      scope: '*'
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - daemonsets
      scope: '*'
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - replicationcontrollers
      scope: '*'
    - apiGroups:
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - jobs
      scope: '*'
    - apiGroups:
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - cronjobs
      scope: '*'
  validations:
  - expression: |-
      (!variables.podTemplate.?metadata.?labels[?'stencil.sh/template-uid'].hasValue()) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(!variables.old_podTemplate.?metadata.?labels[?'stencil.sh/template-uid'].hasValue()) && ('the pod template must not set the label stencil.sh/template-uid (here ' + strings.quote(variables.old_podTemplate.metadata.labels['stencil.sh/template-uid']) + '), which Stencil sets on each pod; remove it') == ('the pod template must not set the label stencil.sh/template-uid (here ' + strings.quote(variables.podTemplate.metadata.labels['stencil.sh/template-uid']) + '), which Stencil sets on each pod; remove it'))
    message: the pod template must not set the label stencil.sh/template-uid, which
      Stencil sets on each pod; remove it
    messageExpression: string('the pod template must not set the label stencil.sh/template-uid
      (here ' + strings.quote(variables.podTemplate.metadata.labels['stencil.sh/template-uid'])
      + '), which Stencil sets on each pod; remove it')
  - expression: |-
      (!variables.selector.?matchLabels[?'stencil.sh/template-uid'].hasValue() && !variables.terms.exists(t, t.key == 'stencil.sh/template-uid')) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(!variables.old_selector.?matchLabels[?'stencil.sh/template-uid'].hasValue() && !variables.old_terms.exists(t, t.key == 'stencil.sh/template-uid')))
    message: the selector must not use the label stencil.sh/template-uid, which Stencil
      sets on each pod; select by another label
  - expression: |-
      (variables.podTemplate.?metadata.?labels[?'stencil.sh/queue'].hasValue() || !variables.terms.exists(t, t.key == 'stencil.sh/queue')) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(variables.old_podTemplate.?metadata.?labels[?'stencil.sh/queue'].hasValue() || !variables.old_terms.exists(t, t.key == 'stencil.sh/queue')))
    message: the selector uses the label stencil.sh/queue, which pods may inherit
      from the namespace; set it in the pod template or select by another label
  variables:
  - expression: 'request.kind.kind == ''CronJob'' ? dyn(object).spec.jobTemplate.spec.template
      : dyn(object).spec.template'
    name: podTemplate
  - expression: 'request.kind.kind == ''CronJob'' ? dyn(oldObject).spec.jobTemplate.spec.template
      : dyn(oldObject).spec.template'
    name: old_podTemplate
  - expression: 'request.kind.kind == ''CronJob'' ? dyn(object).spec.jobTemplate.spec.?selector.orValue({})
      : request.kind.kind == ''ReplicationController'' ? dyn({''matchLabels'': dyn(object).spec.?selector.orValue({})})
      : dyn(object).spec.?selector.orValue({})'
    name: selector
  - expression: 'request.kind.kind == ''CronJob'' ? dyn(oldObject).spec.jobTemplate.spec.?selector.orValue({})
      : request.kind.kind == ''ReplicationController'' ? dyn({''matchLabels'': dyn(oldObject).spec.?selector.orValue({})})
      : dyn(oldObject).spec.?selector.orValue({})'
    name: old_selector
  - expression: variables.selector.?matchExpressions.orValue([])
    name: terms
  - expression: variables.old_selector.?matchExpressions.orValue([])
    name: old_terms
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-selectable-pods
spec:
  matchResources:
    matchPolicy: Exact
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - stencil-system
      matchLabels:
        stencil.sh/scheduling: enabled
    objectSelector: {}
  policyName: stencil-guard-selectable-pods
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-shard-label
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - nodes
      - nodes/status
      scope: '*'
  validations:
  - expression: bool(!variables.relabelled && !variables.annotated || authorizer.group('stencil.sh').resource('nodeshards').subresource('status').check('patch').allowed())
    messageExpression: 'string((variables.relabelled ? ''label stencil.sh/shard''
      : ''the record of a node\''s shard'') + '' can be changed only by Stencil and
      cluster administrators; edit a NodeShard instead'')'
  variables:
  - expression: 'request.operation == ''CREATE'' ? dyn({}) : dyn(oldObject.metadata)'
    name: before
  - expression: object.metadata.?labels[?'stencil.sh/shard'] != variables.before.?labels[?'stencil.sh/shard']
    name: relabelled
  - expression: '[dyn(object.metadata.?annotations.orValue({})), dyn(variables.before.?annotations.orValue({}))].exists(annotations,
      annotations.exists(key, (key == ''stencil.sh/shard-record'' || key.startsWith(''shard-released.stencil.sh/''))
      && object.metadata.?annotations[?key] != variables.before.?annotations[?key]))'
    name: annotated
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-shard-label
spec:
  matchResources:
    matchPolicy: Exact
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - stencil-system
      matchLabels:
        stencil.sh/scheduling: enabled
    objectSelector: {}
  policyName: stencil-guard-shard-label
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-few-replicas
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - deployments
      scope: '*'
  validations:
  - expression: |-
      (object.spec.replicas <= 1000) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(oldObject.spec.replicas <= 1000))
    message: a Deployment may have 1,000 replicas at most
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-few-replicas
spec:
  matchResources:
    matchPolicy: Exact
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - stencil-system
      matchLabels:
        stencil.sh/scheduling: enabled
    objectSelector: {}
  policyName: stencil-guard-few-replicas
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    stencil.sh/admission-config: '{"guards":"deny","validations":[{"name":"few-replicas","kinds":["Deployment"],"checks":[{"expression":"object.spec.replicas
      <= 1000","message":"a Deployment may have 1,000 replicas at most"}]}],"mutations":[{"name":"team","when":"''team''
      in namespaceObject.metadata.labels","labels":{"example.com/team":"namespaceObject.metadata.labels[''team'']"}}],"webhook":{"certificates":"built-in","certificateLifetime":"720h0m0s"}}'
  labels:
    stencil.sh/admission: "true"
  name: stencil-probe
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
      scope: '*'
  validations:
  - expression: "false"
    message: probe.stencil.sh/guards answered
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-probe
spec:
  matchResources:
    matchPolicy: Exact
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: stencil-system
    objectSelector:
      matchLabels:
        probe.stencil.sh/guards: r87410e4b41
  policyName: stencil-probe
  validationActions:
  - Warn
