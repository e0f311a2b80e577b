# Eight model servers that can use any GPU.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: serving, name: chat}
spec:
  replicas: 8
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
    spec:
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            limits: {nvidia.com/gpu: 1}
---
# A gang on four H100s.
apiVersion: batch/v1
kind: Job
metadata:
  namespace: training
  name: tune
  annotations: {stencil.sh/min-member: "4"}
spec:
  parallelism: 4
  completions: 4
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {nvidia.com/gpu.product: H100}
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            limits: {nvidia.com/gpu: 1}
