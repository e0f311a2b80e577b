# An ordinary Deployment: nothing in it names Stencil. Its pods get Kubernetes'
# default spreading over nodes and zones.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 800
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
