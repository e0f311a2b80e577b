# Ten model servers that take a quarter of a GPU each.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: infer
spec:
  replicas: 10
  selector:
    matchLabels: {app: infer}
  template:
    metadata:
      labels: {app: infer}
    spec:
      containers:
        - name: infer
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            requests:
              cpu: "1"
              memory: 4Gi
            limits:
              nvidia.com/gpu: 1
              nvidia.com/gpumem: 6144 # MiB
              nvidia.com/gpucores: 25 # percent
