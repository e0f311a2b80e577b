apiVersion: v1
kind: Node
metadata:
  name: large
status:
  allocatable: {cpu: "64", memory: 256Gi}
