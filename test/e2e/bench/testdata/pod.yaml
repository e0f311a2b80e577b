apiVersion: v1
kind: Pod
metadata:
  generateName: web-
spec:
  nodeSelector: {zone: "{{.zone}}"}
  containers:
    - name: main
      image: registry.example.com/web:1.0
      resources:
        requests: {cpu: "1"}
