apiVersion: stencil.sh/v1alpha1
kind: Queue
metadata: {name: product}
spec:
  namespaceSelector: {matchLabels: {department: product}}
---
apiVersion: stencil.sh/v1alpha1
kind: Queue
metadata: {name: serving}
spec:
  parent: product
  reclaimable: false # production is never evicted
  pools:
    - name: h100
      nodeSelector: {matchLabels: {nvidia.com/gpu.product: H100}}
      guarantee: {nvidia.com/gpu: 4}
    - name: t4
      nodeSelector: {matchLabels: {nvidia.com/gpu.product: T4}}
      guarantee: {nvidia.com/gpu: 4}
---
apiVersion: stencil.sh/v1alpha1
kind: Queue
metadata: {name: training}
spec:
  parent: product
  pools:
    - name: h100
      nodeSelector: {matchLabels: {nvidia.com/gpu.product: H100}}
      guarantee: {nvidia.com/gpu: 4}
---
apiVersion: stencil.sh/v1alpha1
kind: Queue
metadata: {name: research}
spec:
  namespaceSelector: {matchLabels: {department: research}}
  pools:
    - name: h100
      nodeSelector: {matchLabels: {nvidia.com/gpu.product: H100}}
      capability: {nvidia.com/gpu: 12} # for its teams together
---
apiVersion: stencil.sh/v1alpha1
kind: Queue
metadata: {name: speech}
spec:
  parent: research
  pools:
    - name: h100
      nodeSelector: {matchLabels: {nvidia.com/gpu.product: H100}}
      guarantee: {nvidia.com/gpu: 4}
---
apiVersion: stencil.sh/v1alpha1
kind: Queue
metadata: {name: vision}
spec:
  parent: research
  pools:
    - name: h100
      nodeSelector: {matchLabels: {nvidia.com/gpu.product: H100}}
      guarantee: {nvidia.com/gpu: 4}
---
apiVersion: stencil.sh/v1alpha1
kind: Queue
metadata: {name: analytics}
spec:
  namespaceSelector: {matchLabels: {department: analytics}}
  pools:
    - name: h100
      nodeSelector: {matchLabels: {nvidia.com/gpu.product: H100}}
      capability: {nvidia.com/gpu: 0}
    - name: t4
      nodeSelector: {matchLabels: {nvidia.com/gpu.product: T4}}
      guarantee: {nvidia.com/gpu: 4}
