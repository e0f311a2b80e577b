# Sixteen workers that try out parameters, on an H100 each.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: vision, name: sweep}
spec:
  replicas: 16
  selector:
    matchLabels: {app: sweep}
  template:
    metadata:
      labels: {app: sweep}
    spec:
      nodeSelector: {nvidia.com/gpu.product: H100}
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            limits: {nvidia.com/gpu: 1}
---
# Eight workers that can use any GPU.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: analytics, name: reports}
spec:
  replicas: 8
  selector:
    matchLabels: {app: reports}
  template:
    metadata:
      labels: {app: reports}
    spec:
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            limits: {nvidia.com/gpu: 1}
