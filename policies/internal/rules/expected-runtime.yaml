validation:
  name: expected-runtime
  description: >-
    `stencil.sh/expected-runtime` is a positive duration as Go writes it, on a pod, a workload and its templates.
    What a controller creates is not judged, so a workload that is older than the rule keeps its pods.
  kinds:
  - Pod
  - Deployment
  - ReplicaSet
  - StatefulSet
  - DaemonSet
  - ReplicationController
  - Job
  - CronJob
  - PyTorchJob.kubeflow.org
  - MPIJob.kubeflow.org
  - TrainJob.trainer.kubeflow.org
  - JobSet.jobset.x-k8s.io
  - LeaderWorkerSet.leaderworkerset.x-k8s.io
  - RayCluster.ray.io
  - RayJob.ray.io
  - SparkApplication.sparkoperator.k8s.io
  # The stamp tells most pods of controllers at no cost.
  objectSelector: {matchExpressions: [{key: stencil.sh/template-uid, operator: DoesNotExist}]}
  when: "!dyn(object.metadata).?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))"
  variables:
  - name: spec
    expression: dyn(object).?spec.?rayClusterSpec.or(dyn(object).?spec).orValue({})
  # An operator's kind has one list or map of roles at most.
  - name: roles
    expression: >-
      (['replicatedJobs', 'workerGroupSpecs', 'pytorchReplicaSpecs', 'mpiReplicaSpecs', 'podTemplateOverrides']
      .map(key, dyn(variables.spec)[?key].orValue(null)).filter(roles, roles != null) + [dyn([])])[0].transformList(key, role, role.?template.orValue(role))
  - name: places
    expression: >-
      [dyn(object), dyn(object).?spec.?submitterPodTemplate.orValue({}), variables.spec.?headGroupSpec.?template.orValue({})] + variables.roles +
      ['template', 'jobTemplate', 'driver', 'executor'].map(key, dyn(variables.spec)[?key].orValue({})) +
      ['leaderTemplate', 'workerTemplate'].map(key, variables.spec.?leaderWorkerTemplate[?key].orValue({}))
  # A place may be a Job's template, or a Spark pod, with a pod template inside.
  - name: texts
    expression: >-
      (variables.places + variables.places.map(p, p.?spec.?template.or(p.?template).orValue({})))
      .map(p, p.?metadata.?annotations.or(p.?annotations)[?'stencil.sh/expected-runtime'].orValue(null)).map(text, text != null, string(text))
  # duration() fails on what it cannot read, which would hide the message. So the form and the size are checked first.
  - name: bad
    expression: >-
      variables.texts.filter(text, !(text.matches('^[+]?((0*[0-9]{1,19}([.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') &&
      text.findAll('[0-9.]+[^0-9.]+').map(part, double(part.find('[0-9.]+')) *
      {'ns': 1.0, 'us': 1e3, 'µs': 1e3, 'μs': 1e3, 'ms': 1e6, 's': 1e9, 'm': 6e10, 'h': 3.6e12}[part.find('[^0-9.]+')]).sum() <= 9223372036854775808.0 &&
      duration(text) > duration('0s')))
  checks:
  - expression: size(variables.bad) == 0
    message: annotation stencil.sh/expected-runtime must be a positive duration, such as "90s", "45m" or "36h"
    messageExpression: >-
      'annotation stencil.sh/expected-runtime is ' + strings.quote(variables.bad.min()) + ' but must be a positive duration, such as "90s", "45m" or "36h"'

examples:
- name: hours and minutes pass
  object: {kind: Job, metadata: {annotations: {stencil.sh/expected-runtime: "1h30m"}}}
- name: a number needs a unit
  object: {kind: Pod, metadata: {annotations: {stencil.sh/expected-runtime: "10"}}}
  message: annotation stencil.sh/expected-runtime is "10" but must be a positive duration, such as "90s", "45m" or "36h"
- name: days are no unit
  object: {kind: Job, spec: {template: {metadata: {annotations: {stencil.sh/expected-runtime: "1d"}}}}}
  message: annotation stencil.sh/expected-runtime is "1d" but must be a positive duration, such as "90s", "45m" or "36h"
- name: nothing is too little, also on a CronJob's job template
  object: {kind: CronJob, spec: {jobTemplate: {metadata: {annotations: {stencil.sh/expected-runtime: "0s"}}}}}
  message: annotation stencil.sh/expected-runtime is "0s" but must be a positive duration, such as "90s", "45m" or "36h"
- name: an operator's templates are judged too
  object: {kind: PyTorchJob, spec: {pytorchReplicaSpecs: {Worker: {template: {metadata: {annotations: {stencil.sh/expected-runtime: "-5m"}}}}}}}
  message: annotation stencil.sh/expected-runtime is "-5m" but must be a positive duration, such as "90s", "45m" or "36h"
- name: an update that leaves a bad value as it was passes
  oldObject: {kind: Job, metadata: {annotations: {stencil.sh/expected-runtime: "1d"}, finalizers: [example.com/keep]}}
  object: {kind: Job, metadata: {annotations: {stencil.sh/expected-runtime: "1d"}}}
- name: so do the pods of such a Job
  object: {kind: Pod, metadata: {annotations: {stencil.sh/expected-runtime: "1d"}, ownerReferences: [{kind: Job, uid: u1, controller: true}]}}
