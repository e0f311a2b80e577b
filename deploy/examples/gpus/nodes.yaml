# Two nodes with two shared GPUs each, for the sandbox and "stencil simulate".
# On a real node, HAMi's device plugin writes the annotation and the capacity.
apiVersion: v1
kind: Node
metadata:
  name: gpu-a
  annotations:
    hami.io/node-nvidia-register: >-
      [{"id":"GPU-a0","index":0,"count":10,"devmem":24576,"devcore":100,"type":"NVIDIA A10","health":true},
      {"id":"GPU-a1","index":1,"count":10,"devmem":24576,"devcore":100,"type":"NVIDIA A10","health":true}]
status:
  capacity: {cpu: "32", memory: 128Gi, pods: "110", nvidia.com/gpu: "20"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-b
  annotations:
    hami.io/node-nvidia-register: >-
      [{"id":"GPU-b0","index":0,"count":10,"devmem":24576,"devcore":100,"type":"NVIDIA A10","health":true},
      {"id":"GPU-b1","index":1,"count":10,"devmem":24576,"devcore":100,"type":"NVIDIA A10","health":true}]
status:
  capacity: {cpu: "32", memory: 128Gi, pods: "110", nvidia.com/gpu: "20"}
