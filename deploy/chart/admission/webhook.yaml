# Code generated from policies/internal/rules by "make generate". DO NOT EDIT.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    stencil.sh/admission-config: '{"guards":"deny","webhook":{"certificates":"built-in","certificateLifetime":"2160h0m0s"}}'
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
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
    stencil.sh/certificate-lifetime: 2160h0m0s
    stencil.sh/mutation: '{"variables":[{"name":"default_queueVar_0","expression":"namespaceObject.metadata.labels[''stencil.sh/queue'']"},{"name":"stampVar_owners","expression":"object.metadata.?ownerReferences.orValue([]).map(o,
      o.?controller.orValue(false), o.uid)"},{"name":"stampVar_0","expression":"size(variables.stampVar_owners)
      == 0 ? '''' : object.metadata.?labels[?''controller-revision-hash''].orValue('''')
      == '''' ? variables.stampVar_owners[0] : variables.stampVar_owners[0] + ''-''
      + object.metadata.labels[''controller-revision-hash''].substring(object.metadata.labels[''controller-revision-hash''].lastIndexOf(''-'')
      + 1)"}],"patch":"!(object.spec.schedulerName in [''default-scheduler'', ''stencil'']
      || object.spec.schedulerName == namespaceObject.metadata.labels[?''stencil.sh/scheduler''].orValue(''''))
      ? [] :\n(!has(object.metadata.labels) && ((''stencil.sh/queue'' in namespaceObject.metadata.labels
      && !object.metadata.?labels[?''stencil.sh/queue''].hasValue()) && variables.default_queueVar_0.matches(''^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
      || variables.stampVar_0.matches(''^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$''))
      ? [JSONPatch{op: ''add'', path: ''/metadata/labels'', value: {}}] : []) +\n((''stencil.sh/queue''
      in namespaceObject.metadata.labels && !object.metadata.?labels[?''stencil.sh/queue''].hasValue())
      ? (variables.default_queueVar_0.matches(''^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
      ? [JSONPatch{op: ''add'', path: ''/metadata/labels/stencil.sh~1queue'', value:
      variables.default_queueVar_0}] : object.metadata.?labels[?''stencil.sh/queue''].hasValue()
      ? [JSONPatch{op: ''remove'', path: ''/metadata/labels/stencil.sh~1queue''}]
      : []) : []) +\n((object.spec.?containers.orValue([]).exists(c, c.?resources.?limits.hasValue()
      && (''nvidia.com/gpumem'' in c.resources.limits || ''nvidia.com/gpumem-percentage''
      in c.resources.limits || ''nvidia.com/gpucores'' in c.resources.limits)) ||
      has(object.spec.initContainers)) ? (object.spec.?initContainers.orValue([]).map(c,
      c.?resources.?limits.orValue({})).transformList(i, l, (''nvidia.com/gpumem''
      in l || ''nvidia.com/gpumem-percentage'' in l || ''nvidia.com/gpucores'' in
      l) && !(''nvidia.com/gpu'' in l), JSONPatch{op: ''add'', path: ''/spec/initContainers/''
      + string(i) + ''/resources/limits/nvidia.com~1gpu'', value: ''1''}) + object.spec.?containers.orValue([]).map(c,
      c.?resources.?limits.orValue({})).transformList(i, l, (''nvidia.com/gpumem''
      in l || ''nvidia.com/gpumem-percentage'' in l || ''nvidia.com/gpucores'' in
      l) && !(''nvidia.com/gpu'' in l), JSONPatch{op: ''add'', path: ''/spec/containers/''
      + string(i) + ''/resources/limits/nvidia.com~1gpu'', value: ''1''})) : []) +\n((object.spec.schedulerName
      == ''default-scheduler'') ? ([JSONPatch{op: ''replace'', path: ''/spec/schedulerName'',
      value: ''stencil.sh/scheduler'' in namespaceObject.metadata.labels && namespaceObject.metadata.labels[''stencil.sh/scheduler'']
      != '''' ? namespaceObject.metadata.labels[''stencil.sh/scheduler''] : ''stencil''}])
      : []) +\n(variables.stampVar_0.matches(''^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
      ? [JSONPatch{op: ''add'', path: ''/metadata/labels/stencil.sh~1template-uid'',
      value: variables.stampVar_0}] : object.metadata.?labels[?''stencil.sh/template-uid''].hasValue()
      ? [JSONPatch{op: ''remove'', path: ''/metadata/labels/stencil.sh~1template-uid''}]
      : [])"}'
  labels:
    stencil.sh/admission: "true"
  name: stencil-webhook
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: stencil-webhook
      namespace: stencil-system
      port: 443
  failurePolicy: Ignore
  matchConditions:
  - expression: '!has(object.spec.nodeName) && !(has(object.metadata.annotations)
      && ''kubernetes.io/config.mirror'' in object.metadata.annotations) && (!(has(object.metadata.ownerReferences)
      && object.metadata.ownerReferences.exists(o, o.kind == ''DaemonSet'' && o.?controller.orValue(false)))
      || [object.spec.containers, object.spec.?initContainers.orValue([])].exists(list,
      list.exists(c, c.?resources.?limits.orValue({}).exists(name, amount, name in
      [''nvidia.com/gpu'', ''nvidia.com/gpumem'', ''nvidia.com/gpumem-percentage'',
      ''nvidia.com/gpucores''] && string(amount) != ''0''))))'
    name: schedulable
  matchPolicy: Exact
  name: pods.stencil.sh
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
  reinvocationPolicy: Never
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
    scope: '*'
  sideEffects: None
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: stencil-webhook
      namespace: stencil-system
      port: 443
  failurePolicy: Ignore
  matchConditions:
  - expression: '!has(object.spec.nodeName) && !(has(object.metadata.annotations)
      && ''kubernetes.io/config.mirror'' in object.metadata.annotations) && (!(has(object.metadata.ownerReferences)
      && object.metadata.ownerReferences.exists(o, o.kind == ''DaemonSet'' && o.?controller.orValue(false)))
      || [object.spec.containers, object.spec.?initContainers.orValue([])].exists(list,
      list.exists(c, c.?resources.?limits.orValue({}).exists(name, amount, name in
      [''nvidia.com/gpu'', ''nvidia.com/gpumem'', ''nvidia.com/gpumem-percentage'',
      ''nvidia.com/gpucores''] && string(amount) != ''0''))))'
    name: schedulable
  matchPolicy: Exact
  name: probe.stencil.sh
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: stencil-system
  objectSelector:
    matchLabels:
      probe.stencil.sh/webhook: rf851306adf
  reinvocationPolicy: Never
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
    scope: '*'
  sideEffects: None
  timeoutSeconds: 2
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-cluster-keys
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: |-
      (request.kind.kind != 'Node' || !request.userInfo.username.startsWith('system:')) &&
      !(request.operation == 'UPDATE' && has(oldObject.metadata.deletionTimestamp))
    name: when
  matchConstraints:
    matchPolicy: Equivalent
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
      - namespaces
      scope: '*'
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - nodes
      scope: '*'
    - apiGroups:
      - stencil.sh
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      - UPDATE
      resources:
      - queues
      scope: '*'
  validations:
  - expression: |-
      (size(variables.stray) == 0) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(size(variables.old_stray) == 0) && (variables.old_stray.min() + ' has no effect on a ' + request.kind.kind + '; ' + (size(variables.old_read) == 0 ? 'Stencil reads none there' : 'there Stencil reads only ' + variables.old_read.join(', '))) == (variables.stray.min() + ' has no effect on a ' + request.kind.kind + '; ' + (size(variables.read) == 0 ? 'Stencil reads none there' : 'there Stencil reads only ' + variables.read.join(', '))))
    messageExpression: 'string(variables.stray.min() + '' has no effect on a '' +
      request.kind.kind + ''; '' + (size(variables.read) == 0 ? ''Stencil reads none
      there'' : ''there Stencil reads only '' + variables.read.join('', '')))'
  - expression: |-
      (request.kind.kind != 'Namespace' || variables.scheduling in ['enabled', 'disabled']) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(request.kind.kind != 'Namespace' || variables.old_scheduling in ['enabled', 'disabled']) && ('label stencil.sh/scheduling is ' + strings.quote(variables.old_scheduling) + ', which has no effect; write "enabled"') == ('label stencil.sh/scheduling is ' + strings.quote(variables.scheduling) + ', which has no effect; write "enabled"'))
    messageExpression: string('label stencil.sh/scheduling is ' + strings.quote(variables.scheduling)
      + ', which has no effect; write "enabled"')
  variables:
  - expression: '{''Namespace'': [''label stencil.sh/scheduling'', ''label stencil.sh/scheduler'',
      ''label stencil.sh/queue''], ''Node'': [''label stencil.sh/shard'']}[?request.kind.kind].orValue([])'
    name: read
  - expression: '{''Namespace'': [''label stencil.sh/scheduling'', ''label stencil.sh/scheduler'',
      ''label stencil.sh/queue''], ''Node'': [''label stencil.sh/shard'']}[?request.kind.kind].orValue([])'
    name: old_read
  - expression: (object.metadata.?labels.orValue({}).map(key, key.matches('(?i)^(stencil[.]sh/.*|(.*[.])?s[ten]{2,4}[cs][ile]{1,3}([.][a-z]+)?[/._-](queue|scheduling|scheduler|shard))$'),
      'label ' + key) + object.metadata.?annotations.orValue({}).map(key, key.matches('(?i)^(stencil[.]sh/.*|(.*[.])?s[ten]{2,4}[cs][ile]{1,3}([.][a-z]+)?[/._-](queue|scheduling|scheduler|shard))$'),
      'annotation ' + key)) .filter(key, !(key in variables.read) && !(request.kind.kind
      == 'Node' && key in ['annotation stencil.sh/shard-record', 'annotation stencil.sh/gpu-lock-owner']))
    name: stray
  - expression: (oldObject.metadata.?labels.orValue({}).map(key, key.matches('(?i)^(stencil[.]sh/.*|(.*[.])?s[ten]{2,4}[cs][ile]{1,3}([.][a-z]+)?[/._-](queue|scheduling|scheduler|shard))$'),
      'label ' + key) + oldObject.metadata.?annotations.orValue({}).map(key, key.matches('(?i)^(stencil[.]sh/.*|(.*[.])?s[ten]{2,4}[cs][ile]{1,3}([.][a-z]+)?[/._-](queue|scheduling|scheduler|shard))$'),
      'annotation ' + key)) .filter(key, !(key in variables.old_read) && !(request.kind.kind
      == 'Node' && key in ['annotation stencil.sh/shard-record', 'annotation stencil.sh/gpu-lock-owner']))
    name: old_stray
  - expression: object.metadata.?labels[?'stencil.sh/scheduling'].orValue('enabled')
    name: scheduling
  - expression: oldObject.metadata.?labels[?'stencil.sh/scheduling'].orValue('enabled')
    name: old_scheduling
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-cluster-keys
spec:
  matchResources:
    matchPolicy: Exact
    namespaceSelector: {}
    objectSelector: {}
  policyName: stencil-guard-cluster-keys
  validationActions:
  - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-expected-runtime
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: |-
      (!dyn(object.metadata).?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))) &&
      !(request.operation == 'UPDATE' && has(oldObject.metadata.deletionTimestamp))
    name: when
  matchConstraints:
    matchPolicy: Equivalent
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
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - pytorchjobs
      scope: '*'
    - apiGroups:
      - kubeflow.org
      apiVersions:
      - v2beta1
      operations:
      - CREATE
      - UPDATE
      resources:
      - mpijobs
      scope: '*'
    - apiGroups:
      - trainer.kubeflow.org
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      - UPDATE
      resources:
      - trainjobs
      scope: '*'
    - apiGroups:
      - jobset.x-k8s.io
      apiVersions:
      - v1alpha2
      operations:
      - CREATE
      - UPDATE
      resources:
      - jobsets
      scope: '*'
    - apiGroups:
      - leaderworkerset.x-k8s.io
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - leaderworkersets
      scope: '*'
    - apiGroups:
      - ray.io
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - rayclusters
      scope: '*'
    - apiGroups:
      - ray.io
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - rayjobs
      scope: '*'
    - apiGroups:
      - sparkoperator.k8s.io
      apiVersions:
      - v1beta2
      operations:
      - CREATE
      - UPDATE
      resources:
      - sparkapplications
      scope: '*'
  validations:
  - expression: |-
      (size(variables.bad) == 0) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(size(variables.old_bad) == 0) && ('annotation stencil.sh/expected-runtime is ' + strings.quote(variables.old_bad.min()) + ' but must be a positive duration, such as "90s", "45m" or "36h"') == ('annotation stencil.sh/expected-runtime is ' + strings.quote(variables.bad.min()) + ' but must be a positive duration, such as "90s", "45m" or "36h"'))
    message: annotation stencil.sh/expected-runtime must be a positive duration, such
      as "90s", "45m" or "36h"
    messageExpression: string('annotation stencil.sh/expected-runtime is ' + strings.quote(variables.bad.min())
      + ' but must be a positive duration, such as "90s", "45m" or "36h"')
  variables:
  - expression: dyn(object).?spec.?rayClusterSpec.or(dyn(object).?spec).orValue({})
    name: spec
  - expression: dyn(oldObject).?spec.?rayClusterSpec.or(dyn(oldObject).?spec).orValue({})
    name: old_spec
  - expression: (['replicatedJobs', 'workerGroupSpecs', 'pytorchReplicaSpecs', 'mpiReplicaSpecs',
      'podTemplateOverrides'] .map(key, dyn(variables.spec)[?key].orValue(null)).filter(roles,
      roles != null) + [dyn([])])[0].transformList(key, role, role.?template.orValue(role))
    name: roles
  - expression: (['replicatedJobs', 'workerGroupSpecs', 'pytorchReplicaSpecs', 'mpiReplicaSpecs',
      'podTemplateOverrides'] .map(key, dyn(variables.old_spec)[?key].orValue(null)).filter(roles,
      roles != null) + [dyn([])])[0].transformList(key, role, role.?template.orValue(role))
    name: old_roles
  - expression: '[dyn(object), dyn(object).?spec.?submitterPodTemplate.orValue({}),
      variables.spec.?headGroupSpec.?template.orValue({})] + variables.roles + [''template'',
      ''jobTemplate'', ''driver'', ''executor''].map(key, dyn(variables.spec)[?key].orValue({}))
      + [''leaderTemplate'', ''workerTemplate''].map(key, variables.spec.?leaderWorkerTemplate[?key].orValue({}))'
    name: places
  - expression: '[dyn(oldObject), dyn(oldObject).?spec.?submitterPodTemplate.orValue({}),
      variables.old_spec.?headGroupSpec.?template.orValue({})] + variables.old_roles
      + [''template'', ''jobTemplate'', ''driver'', ''executor''].map(key, dyn(variables.old_spec)[?key].orValue({}))
      + [''leaderTemplate'', ''workerTemplate''].map(key, variables.old_spec.?leaderWorkerTemplate[?key].orValue({}))'
    name: old_places
  - expression: (variables.places + variables.places.map(p, p.?spec.?template.or(p.?template).orValue({})))
      .map(p, p.?metadata.?annotations.or(p.?annotations)[?'stencil.sh/expected-runtime'].orValue(null)).map(text,
      text != null, string(text))
    name: texts
  - expression: (variables.old_places + variables.old_places.map(p, p.?spec.?template.or(p.?template).orValue({})))
      .map(p, p.?metadata.?annotations.or(p.?annotations)[?'stencil.sh/expected-runtime'].orValue(null)).map(text,
      text != null, string(text))
    name: old_texts
  - expression: 'variables.texts.filter(text, !(text.matches(''^[+]?((0*[0-9]{1,19}([.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$'')
      && text.findAll(''[0-9.]+[^0-9.]+'').map(part, double(part.find(''[0-9.]+''))
      * {''ns'': 1.0, ''us'': 1e3, ''µs'': 1e3, ''μs'': 1e3, ''ms'': 1e6, ''s'': 1e9,
      ''m'': 6e10, ''h'': 3.6e12}[part.find(''[^0-9.]+'')]).sum() <= 9223372036854775808.0
      && duration(text) > duration(''0s'')))'
    name: bad
  - expression: 'variables.old_texts.filter(text, !(text.matches(''^[+]?((0*[0-9]{1,19}([.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$'')
      && text.findAll(''[0-9.]+[^0-9.]+'').map(part, double(part.find(''[0-9.]+''))
      * {''ns'': 1.0, ''us'': 1e3, ''µs'': 1e3, ''μs'': 1e3, ''ms'': 1e6, ''s'': 1e9,
      ''m'': 6e10, ''h'': 3.6e12}[part.find(''[^0-9.]+'')]).sum() <= 9223372036854775808.0
      && duration(text) > duration(''0s'')))'
    name: old_bad
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-expected-runtime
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
    objectSelector:
      matchExpressions:
      - key: stencil.sh/template-uid
        operator: DoesNotExist
  policyName: stencil-guard-expected-runtime
  validationActions:
  - Deny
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
  - expression: bool(size(variables.annotations) == 0)
    messageExpression: string('annotation ' + variables.annotations[0] + ' cannot
      be changed once a pod exists; create a new pod instead')
  - expression: bool(size(variables.groups) == 0)
    messageExpression: string(variables.groups[0] + ' cannot be changed once a pod
      has it or is bound; create a new pod instead')
  variables:
  - expression: '[''stencil.sh/template-uid'', ''stencil.sh/pod-group'', ''stencil.sh/queue''].filter(key,
      object.metadata.?labels[?key] != oldObject.metadata.?labels[?key])'
    name: changed
  - expression: '[''stencil.sh/charged-queue'', ''stencil.sh/backfill-until'', ''stencil.sh/backfill-for'',
      ''scheduling.volcano.sh/queue-name''].filter(key, object.metadata.?annotations[?key]
      != oldObject.metadata.?annotations[?key])'
    name: annotations
  - expression: '[''scheduling.k8s.io/group-name''].filter(key, object.metadata.?annotations[?key]
      != oldObject.metadata.?annotations[?key] && (oldObject.metadata.?annotations[?key].orValue('''')
      != '''' || has(oldObject.spec.nodeName) && !(dyn(oldObject.metadata).?ownerReferences.orValue([]).map(o,
      o.?controller.orValue(false), o.uid) + [dyn(oldObject.metadata).?uid.orValue('''')])
      .exists(uid, object.metadata.?annotations[?key].orValue('''') == ''podgroup-''
      + uid))) + [''scheduling.x-k8s.io/pod-group''].filter(key, object.metadata.?labels[?key]
      != oldObject.metadata.?labels[?key] && (has(oldObject.spec.nodeName) || oldObject.metadata.?labels[?key].orValue('''')
      != ''''))'
    name: groups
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
  - expression: 'request.kind.kind == ''Deployment'' ? dyn(object).spec.template :
      request.kind.kind == ''StatefulSet'' ? dyn(object).spec.template : request.kind.kind
      == ''Job'' ? dyn(object).spec.template : dyn(object).spec.jobTemplate.spec.template'
    name: podTemplate
  - expression: 'request.kind.kind == ''Deployment'' ? dyn(oldObject).spec.template
      : request.kind.kind == ''StatefulSet'' ? dyn(oldObject).spec.template : request.kind.kind
      == ''Job'' ? dyn(oldObject).spec.template : dyn(oldObject).spec.jobTemplate.spec.template'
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
      ([request.kind.kind == 'Pod' ? dyn(object) : request.kind.kind == 'Deployment' ? dyn(object).spec.template : request.kind.kind == 'ReplicaSet' ? dyn(object).spec.template : request.kind.kind == 'StatefulSet' ? dyn(object).spec.template : request.kind.kind == 'DaemonSet' ? dyn(object).spec.template : request.kind.kind == 'ReplicationController' ? dyn(object).spec.template : request.kind.kind == 'Job' ? dyn(object).spec.template : dyn(object).spec.jobTemplate.spec.template].all(podTemplate_, podTemplate_.spec.containers.exists(c, has(c.resources.limits) && ('nvidia.com/gpumem' in c.resources.limits || 'nvidia.com/gpumem-percentage' in c.resources.limits || 'nvidia.com/gpucores' in c.resources.limits)) || has(podTemplate_.spec.initContainers) && podTemplate_.spec.initContainers.exists(c, has(c.resources.limits) && ('nvidia.com/gpumem' in c.resources.limits || 'nvidia.com/gpumem-percentage' in c.resources.limits || 'nvidia.com/gpucores' in c.resources.limits)))) &&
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
  - expression: |-
      (!variables.sliced || !(variables.podTemplate.spec.?initContainers.orValue([]) + variables.podTemplate.spec.containers) .exists(c, c.?securityContext.?privileged.orValue(false))) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(!variables.old_sliced || !(variables.old_podTemplate.spec.?initContainers.orValue([]) + variables.old_podTemplate.spec.containers) .exists(c, c.?securityContext.?privileged.orValue(false))))
    message: a privileged container could use every card of a node that shares its
      GPUs; remove privileged
  - expression: |-
      (!variables.sliced || !has(variables.podTemplate.spec.nodeName)) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(!variables.old_sliced || !has(variables.old_podTemplate.spec.nodeName)))
    message: a pod that sets nodeName gets no slice of a GPU; use a nodeSelector for
      kubernetes.io/hostname instead
  variables:
  - expression: 'request.kind.kind == ''Pod'' ? dyn(object) : request.kind.kind ==
      ''Deployment'' ? dyn(object).spec.template : request.kind.kind == ''ReplicaSet''
      ? dyn(object).spec.template : request.kind.kind == ''StatefulSet'' ? dyn(object).spec.template
      : request.kind.kind == ''DaemonSet'' ? dyn(object).spec.template : request.kind.kind
      == ''ReplicationController'' ? dyn(object).spec.template : request.kind.kind
      == ''Job'' ? dyn(object).spec.template : dyn(object).spec.jobTemplate.spec.template'
    name: podTemplate
  - expression: 'request.kind.kind == ''Pod'' ? dyn(oldObject) : request.kind.kind
      == ''Deployment'' ? dyn(oldObject).spec.template : request.kind.kind == ''ReplicaSet''
      ? dyn(oldObject).spec.template : request.kind.kind == ''StatefulSet'' ? dyn(oldObject).spec.template
      : request.kind.kind == ''DaemonSet'' ? dyn(oldObject).spec.template : request.kind.kind
      == ''ReplicationController'' ? dyn(oldObject).spec.template : request.kind.kind
      == ''Job'' ? dyn(oldObject).spec.template : dyn(oldObject).spec.jobTemplate.spec.template'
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
  - expression: variables.limits.exists(l, ['nvidia.com/gpumem', 'nvidia.com/gpumem-percentage',
      'nvidia.com/gpucores'].exists(r, r in l && string(l[r]) != '0'))
    name: sliced
  - expression: variables.old_limits.exists(l, ['nvidia.com/gpumem', 'nvidia.com/gpumem-percentage',
      'nvidia.com/gpucores'].exists(r, r in l && string(l[r]) != '0'))
    name: old_sliced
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
  name: stencil-guard-gpu-assignment
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: bool(has(object.spec.nodeName))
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
      - UPDATE
      resources:
      - pods
      scope: '*'
  validations:
  - expression: bool(size(variables.changed) == 0 || authorizer.group('').resource('nodes').name(object.spec.nodeName).check('patch').allowed())
    messageExpression: string('annotation ' + variables.changed[0] + ' of a bound
      pod belongs to its scheduler and the device plugin; ' + 'for other GPUs, create
      a new pod')
  variables:
  - expression: '[''hami.io/vgpu-devices-allocated'', ''hami.io/vgpu-devices-to-allocate'',
      ''hami.io/vgpu-node'', ''hami.io/bind-phase'', ''hami.io/bind-time''] .filter(key,
      object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])'
    name: changed
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-gpu-assignment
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
  policyName: stencil-guard-gpu-assignment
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
  - expression: |-
      (size(variables.faults) == 0) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(size(variables.old_faults) == 0) && ('annotation stencil.sh/' + variables.old_faults[0]) == ('annotation stencil.sh/' + variables.faults[0]))
    message: an annotation for the gang has a bad value
    messageExpression: string('annotation stencil.sh/' + variables.faults[0])
  variables:
  - expression: 'request.kind.kind == ''Deployment'' ? dyn(object).spec.template :
      request.kind.kind == ''StatefulSet'' ? dyn(object).spec.template : request.kind.kind
      == ''Job'' ? dyn(object).spec.template : dyn(object).spec.jobTemplate.spec.template'
    name: podTemplate
  - expression: 'request.kind.kind == ''Deployment'' ? dyn(oldObject).spec.template
      : request.kind.kind == ''StatefulSet'' ? dyn(oldObject).spec.template : request.kind.kind
      == ''Job'' ? dyn(oldObject).spec.template : dyn(oldObject).spec.jobTemplate.spec.template'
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
  - expression: '[dyn(object), dyn(object).spec.?jobTemplate.orValue({}), dyn(variables.podTemplate)].map(o,
      o.?metadata.?annotations.orValue({})).map(a, !(a[?''stencil.sh/gang''].orValue(''true'')
      in [''true'', ''false'']) ? ''gang is '' + strings.quote(a[''stencil.sh/gang''])
      + '' but must be "true" or "false"'' : !(a[?''stencil.sh/shortfall-policy''].orValue(''Wait'')
      in [''Wait'', ''Restart'']) ? ''shortfall-policy is '' + strings.quote(a[''stencil.sh/shortfall-policy''])
      + '' but must be Wait or Restart'' : format.qualifiedName().validate(a[?''stencil.sh/topology-required''].orValue(''a'')).hasValue()
      ? ''topology-required is '' + strings.quote(a[''stencil.sh/topology-required''])
      + " but must be a node label''s key" : format.qualifiedName().validate(a[?''stencil.sh/topology-preferred''].orValue(''a'')).hasValue()
      ? ''topology-preferred is '' + strings.quote(a[''stencil.sh/topology-preferred''])
      + " but must be a node label''s key" : '''') .filter(fault, fault != '''')'
    name: faults
  - expression: '[dyn(oldObject), dyn(oldObject).spec.?jobTemplate.orValue({}), dyn(variables.old_podTemplate)].map(o,
      o.?metadata.?annotations.orValue({})).map(a, !(a[?''stencil.sh/gang''].orValue(''true'')
      in [''true'', ''false'']) ? ''gang is '' + strings.quote(a[''stencil.sh/gang''])
      + '' but must be "true" or "false"'' : !(a[?''stencil.sh/shortfall-policy''].orValue(''Wait'')
      in [''Wait'', ''Restart'']) ? ''shortfall-policy is '' + strings.quote(a[''stencil.sh/shortfall-policy''])
      + '' but must be Wait or Restart'' : format.qualifiedName().validate(a[?''stencil.sh/topology-required''].orValue(''a'')).hasValue()
      ? ''topology-required is '' + strings.quote(a[''stencil.sh/topology-required''])
      + " but must be a node label''s key" : format.qualifiedName().validate(a[?''stencil.sh/topology-preferred''].orValue(''a'')).hasValue()
      ? ''topology-preferred is '' + strings.quote(a[''stencil.sh/topology-preferred''])
      + " but must be a node label''s key" : '''') .filter(fault, fault != '''')'
    name: old_faults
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
  - expression: 'request.kind.kind == ''Deployment'' ? dyn(object).spec.template :
      request.kind.kind == ''ReplicaSet'' ? dyn(object).spec.template : request.kind.kind
      == ''StatefulSet'' ? dyn(object).spec.template : request.kind.kind == ''DaemonSet''
      ? dyn(object).spec.template : request.kind.kind == ''ReplicationController''
      ? dyn(object).spec.template : request.kind.kind == ''Job'' ? dyn(object).spec.template
      : dyn(object).spec.jobTemplate.spec.template'
    name: podTemplate
  - expression: 'request.kind.kind == ''Deployment'' ? dyn(oldObject).spec.template
      : request.kind.kind == ''ReplicaSet'' ? dyn(oldObject).spec.template : request.kind.kind
      == ''StatefulSet'' ? dyn(oldObject).spec.template : request.kind.kind == ''DaemonSet''
      ? dyn(oldObject).spec.template : request.kind.kind == ''ReplicationController''
      ? dyn(oldObject).spec.template : request.kind.kind == ''Job'' ? dyn(oldObject).spec.template
      : dyn(oldObject).spec.jobTemplate.spec.template'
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
    namespaceSelector: {}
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
  name: stencil-guard-workload-keys
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: |-
      (!has(dyn(object.metadata).ownerReferences)) &&
      !(request.operation == 'UPDATE' && has(oldObject.metadata.deletionTimestamp))
    name: when
  matchConstraints:
    matchPolicy: Equivalent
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
    - apiGroups:
      - stencil.sh
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      - UPDATE
      resources:
      - podgroups
      scope: '*'
  validations:
  - expression: |-
      (size(variables.stray[0]) == 0) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(size(variables.old_stray[0]) == 0) && (variables.old_stray[0].min() + ' has no effect on this ' + variables.old_kind + '; ' + variables.old_advice[0]) == (variables.stray[0].min() + ' has no effect on this ' + variables.kind + '; ' + variables.advice[0]))
    messageExpression: string(variables.stray[0].min() + ' has no effect on this '
      + variables.kind + '; ' + variables.advice[0])
  - expression: |-
      (size(variables.stray[1]) == 0) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(size(variables.old_stray[1]) == 0) && (variables.old_stray[1].min() + ' has no effect on this job template; ' + variables.old_advice[1]) == (variables.stray[1].min() + ' has no effect on this job template; ' + variables.advice[1]))
    messageExpression: string(variables.stray[1].min() + ' has no effect on this job
      template; ' + variables.advice[1])
  - expression: |-
      (size(variables.stray[2]) == 0) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(size(variables.old_stray[2]) == 0) && (variables.old_stray[2].min() + ' has no effect on the pod template of this ' + variables.old_kind + '; ' + variables.old_advice[2]) == (variables.stray[2].min() + ' has no effect on the pod template of this ' + variables.kind + '; ' + variables.advice[2]))
    messageExpression: string(variables.stray[2].min() + ' has no effect on the pod
      template of this ' + variables.kind + '; ' + variables.advice[2])
  - expression: |-
      (size(variables.values) == 0) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(size(variables.old_values) == 0) && ('label stencil.sh/preemptible is ' + strings.quote(variables.old_values[0]) + ', which has no effect; write "true" or "false"') == ('label stencil.sh/preemptible is ' + strings.quote(variables.values[0]) + ', which has no effect; write "true" or "false"'))
    messageExpression: string('label stencil.sh/preemptible is ' + strings.quote(variables.values[0])
      + ', which has no effect; write "true" or "false"')
  - expression: |-
      (variables.kind in ['Job', 'CronJob', 'Pod', 'PodGroup'] || variables.places.all(p, p.?metadata.?annotations[?'stencil.sh/gang'].orValue('') != 'true')) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(variables.old_kind in ['Job', 'CronJob', 'Pod', 'PodGroup'] || variables.old_places.all(p, p.?metadata.?annotations[?'stencil.sh/gang'].orValue('') != 'true')))
    message: 'annotation stencil.sh/gang: "true" has no effect on this kind; give
      the minimum in stencil.sh/min-member'
  - expression: |-
      (variables.kind in ['Pod', 'PodGroup'] || !variables.places.exists(p, p.?metadata.?annotations[?'stencil.sh/shortfall-policy'].hasValue()) || variables.places.exists(p, p.?metadata.?annotations.orValue({}).exists(key, key in ['stencil.sh/gang', 'stencil.sh/min-member', 'scheduling.volcano.sh/group-min-member'] || key.startsWith('stencil.sh/topology-')))) ||
      request.operation == 'UPDATE' && (has(oldObject.metadata.deletionTimestamp) || !(variables.old_kind in ['Pod', 'PodGroup'] || !variables.old_places.exists(p, p.?metadata.?annotations[?'stencil.sh/shortfall-policy'].hasValue()) || variables.old_places.exists(p, p.?metadata.?annotations.orValue({}).exists(key, key in ['stencil.sh/gang', 'stencil.sh/min-member', 'scheduling.volcano.sh/group-min-member'] || key.startsWith('stencil.sh/topology-')))))
    message: annotation stencil.sh/shortfall-policy has no effect without a gang;
      add stencil.sh/min-member
  variables:
  - expression: request.kind.kind
    name: kind
  - expression: request.kind.kind
    name: old_kind
  - expression: dyn(object).spec.?jobTemplate.orValue({})
    name: job
  - expression: dyn(oldObject).spec.?jobTemplate.orValue({})
    name: old_job
  - expression: variables.job.?spec.orValue(dyn(object).spec).?template.orValue({})
    name: template
  - expression: variables.old_job.?spec.orValue(dyn(oldObject).spec).?template.orValue({})
    name: old_template
  - expression: '[dyn(object), dyn(variables.job), dyn(variables.template)]'
    name: places
  - expression: '[dyn(oldObject), dyn(variables.old_job), dyn(variables.old_template)]'
    name: old_places
  - expression: '[''label stencil.sh/queue'', ''label stencil.sh/preemptible'', ''annotation
      stencil.sh/expected-runtime'']'
    name: work
  - expression: '[''label stencil.sh/queue'', ''label stencil.sh/preemptible'', ''annotation
      stencil.sh/expected-runtime'']'
    name: old_work
  - expression: '[''label stencil.sh/pod-group'', ''label stencil.sh/role'']'
    name: member
  - expression: '[''label stencil.sh/pod-group'', ''label stencil.sh/role'']'
    name: old_member
  - expression: 'variables.template.?metadata.?labels[?''stencil.sh/pod-group''].hasValue()
      ? [] : [''annotation stencil.sh/min-member'', ''annotation stencil.sh/gang'',
      ''annotation stencil.sh/topology-required'', ''annotation stencil.sh/topology-preferred'',
      ''annotation stencil.sh/shortfall-policy'']'
    name: podsGang
  - expression: 'variables.old_template.?metadata.?labels[?''stencil.sh/pod-group''].hasValue()
      ? [] : [''annotation stencil.sh/min-member'', ''annotation stencil.sh/gang'',
      ''annotation stencil.sh/topology-required'', ''annotation stencil.sh/topology-preferred'',
      ''annotation stencil.sh/shortfall-policy'']'
    name: old_podsGang
  - expression: 'variables.kind in [''Pod'', ''DaemonSet'', ''ReplicationController'']
      ? [] : variables.podsGang'
    name: gang
  - expression: 'variables.old_kind in [''Pod'', ''DaemonSet'', ''ReplicationController'']
      ? [] : variables.old_podsGang'
    name: old_gang
  - expression: variables.kind != 'DaemonSet' || variables.template.spec.schedulerName
      != 'default-scheduler' || variables.template.spec.containers.exists(c, c.?resources.?limits.orValue({}).exists(name,
      name.startsWith('nvidia.com/gpu')))
    name: routed
  - expression: variables.old_kind != 'DaemonSet' || variables.old_template.spec.schedulerName
      != 'default-scheduler' || variables.old_template.spec.containers.exists(c, c.?resources.?limits.orValue({}).exists(name,
      name.startsWith('nvidia.com/gpu')))
    name: old_routed
  - expression: '[variables.kind == ''Pod'' ? variables.work + variables.member :
      variables.kind == ''PodGroup'' ? [''label stencil.sh/preemptible''] : variables.kind
      in [''CronJob'', ''DaemonSet''] ? [] : variables.work + variables.gang, variables.work
      + variables.gang, variables.routed ? variables.work + variables.member + variables.podsGang
      : []]'
    name: read
  - expression: '[variables.old_kind == ''Pod'' ? variables.old_work + variables.old_member
      : variables.old_kind == ''PodGroup'' ? [''label stencil.sh/preemptible''] :
      variables.old_kind in [''CronJob'', ''DaemonSet''] ? [] : variables.old_work
      + variables.old_gang, variables.old_work + variables.old_gang, variables.old_routed
      ? variables.old_work + variables.old_member + variables.old_podsGang : []]'
    name: old_read
  - expression: variables.places.map(p, p.?metadata.?labels.orValue({}).map(key, key.matches('(?i)^(stencil[.]sh/.*|(.*[.])?s[ten]{2,4}[cs][ile]{1,3}([.][a-z]+)?[/._-](queue|pod-?group|min-?member|preemptible|expected-?runtime))$'),
      'label ' + key) + p.?metadata.?annotations.orValue({}).map(key, key.matches('(?i)^(stencil[.]sh/.*|(.*[.])?s[ten]{2,4}[cs][ile]{1,3}([.][a-z]+)?[/._-](queue|pod-?group|min-?member|preemptible|expected-?runtime))$'),
      'annotation ' + key))
    name: keys
  - expression: variables.old_places.map(p, p.?metadata.?labels.orValue({}).map(key,
      key.matches('(?i)^(stencil[.]sh/.*|(.*[.])?s[ten]{2,4}[cs][ile]{1,3}([.][a-z]+)?[/._-](queue|pod-?group|min-?member|preemptible|expected-?runtime))$'),
      'label ' + key) + p.?metadata.?annotations.orValue({}).map(key, key.matches('(?i)^(stencil[.]sh/.*|(.*[.])?s[ten]{2,4}[cs][ile]{1,3}([.][a-z]+)?[/._-](queue|pod-?group|min-?member|preemptible|expected-?runtime))$'),
      'annotation ' + key))
    name: old_keys
  - expression: variables.keys.transformList(i, keys, keys.filter(key, !(key in variables.read[i])
      && !(key in ['label stencil.sh/template-uid', 'annotation stencil.sh/charged-queue',
      'annotation stencil.sh/gpu-lock-revoked', 'annotation stencil.sh/backfill-until',
      'annotation stencil.sh/backfill-for'] && (variables.kind == 'Pod' || i == 2
      && key.startsWith('label'))) && !(variables.kind == 'CronJob' && key == 'annotation
      stencil.sh/min-member') && !(i < 2 && (key in variables.keys[2] || i == 0 &&
      key in variables.keys[1]))))
    name: stray
  - expression: variables.old_keys.transformList(i, keys, keys.filter(key, !(key in
      variables.old_read[i]) && !(key in ['label stencil.sh/template-uid', 'annotation
      stencil.sh/charged-queue', 'annotation stencil.sh/gpu-lock-revoked', 'annotation
      stencil.sh/backfill-until', 'annotation stencil.sh/backfill-for'] && (variables.old_kind
      == 'Pod' || i == 2 && key.startsWith('label'))) && !(variables.old_kind == 'CronJob'
      && key == 'annotation stencil.sh/min-member') && !(i < 2 && (key in variables.old_keys[2]
      || i == 0 && key in variables.old_keys[1]))))
    name: old_stray
  - expression: 'variables.read.map(keys, size(keys) == 0 ? ''Stencil reads none there''
      : ''there Stencil reads only '' + keys.join('', ''))'
    name: advice
  - expression: 'variables.old_read.map(keys, size(keys) == 0 ? ''Stencil reads none
      there'' : ''there Stencil reads only '' + keys.join('', ''))'
    name: old_advice
  - expression: variables.places.map(p, p.?metadata.?labels[?'stencil.sh/preemptible'].orValue('true'))
      .filter(value, !value.matches('^([01tTfF]|true|True|TRUE|false|False|FALSE)$'))
    name: values
  - expression: variables.old_places.map(p, p.?metadata.?labels[?'stencil.sh/preemptible'].orValue('true'))
      .filter(value, !value.matches('^([01tTfF]|true|True|TRUE|false|False|FALSE)$'))
    name: old_values
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-workload-keys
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
    objectSelector:
      matchExpressions:
      - key: stencil.sh/template-uid
        operator: DoesNotExist
  policyName: stencil-guard-workload-keys
  validationActions:
  - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    stencil.sh/live-rule: '{}'
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-gpu-cards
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
  policyName: stencil-guard-gpu-cards
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    stencil.sh/live-rule: '{}'
  labels:
    stencil.sh/admission: "true"
  name: stencil-guard-usable-queue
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
    objectSelector:
      matchExpressions:
      - key: stencil.sh/template-uid
        operator: DoesNotExist
  policyName: stencil-guard-usable-queue
  validationActions:
  - Warn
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
        probe.stencil.sh/guards: rf851306adf
  policyName: stencil-probe
  validationActions:
  - Warn
