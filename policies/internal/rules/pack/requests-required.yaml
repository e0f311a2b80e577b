validation:
  name: requests-required
  description: >-
    Every container must request certain resources, so that no pod runs outside its queue's
    share. A limit counts as a request, and so does one for the whole pod. A LimitRange fills in pods and not
    their workloads, so make an exception for namespaces that rely on one.
  kinds: [Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, ReplicationController, Job, CronJob]
  settings:
  - name: resources
    description: What must be requested.
    type: strings
    value: [cpu, memory]
  when: >-
    has(variables.podTemplate.spec.initContainers) &&
    variables.podTemplate.spec.initContainers.exists(c, !has(c.resources.requests) || settings.resources.exists(r, !(r in c.resources.requests))) ||
    variables.podTemplate.spec.containers.exists(c, !has(c.resources.requests) || settings.resources.exists(r, !(r in c.resources.requests)))
  variables:
  - name: spec
    expression: variables.podTemplate.spec
  - name: lacks
    expression: >-
      (variables.spec.?initContainers.orValue([]) + variables.spec.containers).map(c, [c.name] + settings.resources.filter(r,
      ![dyn(c), dyn(variables.spec)].exists(o, o.?resources.?requests[?r].hasValue() || o.?resources.?limits[?r].hasValue())))
      .filter(names, size(names) > 1)
  checks:
  - expression: size(variables.lacks) == 0
    messageExpression: >-
      'container ' + strings.quote(variables.lacks[0][0]) + ' requests no ' + variables.lacks[0][1] + '; set resources.requests.' + variables.lacks[0][1]

examples:
- name: requests and limits pass
  object: {kind: Deployment, spec: {template: {spec: {containers: [{resources: {requests: {cpu: 100m}, limits: {memory: 1Gi}}}]}}}}
- name: a container without one is refused
  object: {kind: Pod, spec: {containers: [{name: main, resources: {requests: {cpu: 100m}}}]}}
  message: container "main" requests no memory; set resources.requests.memory
- name: so is an init container
  settings: {resources: [cpu]}
  object: {kind: Job, spec: {template: {spec: {initContainers: [{name: setup}], containers: [{resources: {requests: {cpu: "1"}}}]}}}}
  message: container "setup" requests no cpu; set resources.requests.cpu
- name: the pod can request for all of its containers
  object: {kind: Pod, spec: {resources: {requests: {cpu: "1", memory: 1Gi}}}}
