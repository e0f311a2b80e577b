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
    type: resources
    value: [cpu, memory]
  when: >-
    has(variables.podTemplate.spec.initContainers) &&
    variables.podTemplate.spec.initContainers.exists(c, !has(c.resources.requests) || settings.resources.exists(r, !(r in c.resources.requests) || string(c.resources.requests[r]) == '0')) ||
    variables.podTemplate.spec.containers.exists(c, !has(c.resources.requests) || settings.resources.exists(r, !(r in c.resources.requests) || string(c.resources.requests[r]) == '0'))
  variables:
  - name: spec
    expression: variables.podTemplate.spec
  - name: lacks
    expression: >-
      (variables.spec.?initContainers.orValue([]) + variables.spec.containers).map(c, [c.name] + settings.resources.filter(r,
      ![dyn(c), dyn(variables.spec)].exists(o, string(o.?resources.?requests[?r].or(o.?resources.?limits[?r]).orValue('0')) != '0')))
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
- name: a request of 0 is none
  object: {kind: Pod, spec: {containers: [{name: main, resources: {requests: {cpu: "0", memory: 1Gi}, limits: {cpu: "1"}}}]}}
  message: container "main" requests no cpu; set resources.requests.cpu
- name: an init container needs them too
  settings: {resources: [cpu]}
  object: {kind: Job, spec: {template: {spec: {initContainers: [{name: setup}], containers: [{resources: {requests: {cpu: "1"}}}]}}}}
  message: container "setup" requests no cpu; set resources.requests.cpu
- name: the pod can request for all of its containers
  object: {kind: Pod, spec: {resources: {requests: {cpu: "1", memory: 1Gi}}}}
