# FIRST, SECOND and THIRD stand for namespaces. The rules that most of the corpus breaks only warn, so that pods are left to compare.
use: {name: deadline-required, settings: {longest: 3600}, action: warn}
---
use:
  name: default-deadline
  settings: {seconds: 777}
  exceptions: [{reason: for a mutation, namespaces: [FIRST, THIRD]}]
---
use: {name: gpu-access, settings: {namespaces: [FIRST], queues: [research]}}
---
use: {name: hami-runtime, settings: {runtimeClass: nvidia, corePolicy: "it's \"forced\"", hideGPUs: true}}
---
use: {name: largest-gang, settings: {members: 3, namespaces: {SECOND: 5}}}
---
use: {name: no-queue-escape, action: warn}
---
use:
  name: node-pool
  settings:
    nodeSelector: {FIRST: {example.com/pool: a, disk: hdd}}
    tolerations: {FIRST: [{key: pool, value: a, effect: NoSchedule}, {key: slow, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]}
---
use: {name: pool-tolerations, settings: {tolerations: {FIRST: [{key: pool, value: a, effect: NoSchedule}], SECOND: [{key: pool, value: b}]}}}
---
use: {name: priority-classes, settings: {allowed: [low], namespaces: {THIRD: [high]}}}
---
use:
  name: requests-required
  settings: {resources: [cpu]}
  action: warn
  exceptions:
  - {reason: by namespace, namespaces: [SECOND], until: 2999-12-31}
  - {reason: by label, labels: {excepted: "yes"}}
  - {reason: ended, labels: {excepted: once}, until: 2020-01-01}
  - {reason: for nobody, labels: {excepted: never}}
  - {reason: by user, users: ["o'brien"]}
---
use: {name: spare-gpu-nodes}
---
validation:
  name: pinned-training
  kinds: [Training]
  variables:
  - name: floating
    expression: variables.podTemplate.spec.containers.filter(c, c.image.endsWith(':latest'))
  checks:
  - expression: size(variables.floating) == 0
    messageExpression: "'container ' + variables.floating[0].name + ' is not pinned'"
---
validation:
  name: modest-training
  kinds: [Training.example.com]
  checks:
  - {expression: object.spec.priority < 5, messageExpression: "'priority ' + string(object.spec.priority)"}
  exceptions: [{reason: for a custom kind, labels: {excepted: "yes"}}]
