{apiVersion: v1, kind: Namespace, metadata: {name: typo, labels: {stencil.sh/schedulin: enabled}}}
---
{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: old}, spec: {closed: true}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: defaults}, spec: {limits: [{type: Container, defaultRequest: {cpu: 1}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bare, labels: {stencil.sh/queue: old}}, spec: {containers: [{name: main, image: app}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 9
  selector: {matchLabels: {app: shop, tier: web}}
  template:
    metadata: {labels: {app: shop, tier: web}}
    spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 1}}}]}
