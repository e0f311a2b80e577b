# The host port allows one of these pods on each node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  replicas: 100
  selector:
    matchLabels:
      app: cache
  template:
    metadata:
      labels:
        app: cache
    spec:
      containers:
        - name: cache
          image: registry.k8s.io/pause:3.10
          resources:
            requests:
              cpu: "2"
              memory: 16Gi
          ports:
            - containerPort: 6379
              hostPort: 6379
