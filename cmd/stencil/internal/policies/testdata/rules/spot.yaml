mutation:
  name: spot
  patch: "[JSONPatch{op: 'add', path: '/spec/tolerations/-', value: {'key': 'spot', 'operator': 'Exists'}}]"
examples:
- name: a pod tolerates spot nodes
  object: {kind: Pod}
  changes: {spec: {tolerations: [{key: spot, operator: Exists}]}}
- name: but only so
  object: {kind: Pod}
  changes: {spec: {tolerations: [{key: spot}]}}
---
mutation:
  name: tier
  labels: {tier: "'spot'"}
---
use:
  name: requests-required
  settings: {resources: [cpu]}
