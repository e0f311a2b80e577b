# Batch work fills the quiet nodes, and agents get the busy ones, warm ones first.
apiVersion: stencil.sh/v1alpha1
kind: NodeShard
metadata:
  name: batch
spec:
  schedulerName: stencil
  utilization:
    cpu: {min: 0, max: 60}
---
apiVersion: stencil.sh/v1alpha1
kind: NodeShard
metadata:
  name: agents
spec:
  schedulerName: agents
  utilization:
    cpu: {min: 70, max: 100}
  preferWarm: true
  minNodes: 1
  maxNodes: 100
  priority: 10
