validation:
  name: few
  kinds: [Deployment]
  checks:
  - expression: object.spec.replicas <= 5
    message: at most 5 replicas
  - expression: "!object.spec.?paused.orValue(false)"
    message: no pausing
  exceptions:
  - {reason: it serves the shop, labels: {app: shop}}
examples:
- name: five pass
  object: {kind: Deployment, spec: {replicas: 5}}
- name: six are refused
  object: {kind: Deployment, spec: {replicas: 6}}
  message: at most five replicas
