# 16 H100s and 8 T4s, for the sandbox and "stencil simulate".
apiVersion: v1
kind: Node
metadata:
  name: h100-a
  labels: {nvidia.com/gpu.product: H100}
status:
  capacity: {cpu: "64", memory: 256Gi, pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: h100-b
  labels: {nvidia.com/gpu.product: H100}
status:
  capacity: {cpu: "64", memory: 256Gi, pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: t4-a
  labels: {nvidia.com/gpu.product: T4}
status:
  capacity: {cpu: "64", memory: 256Gi, pods: "110", nvidia.com/gpu: "8"}
