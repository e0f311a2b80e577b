# A namespace for each team. Its labels route its pods to Stencil, name their queue, and say whose it is.
apiVersion: v1
kind: Namespace
metadata:
  name: serving
  labels: {stencil.sh/scheduling: enabled, stencil.sh/queue: serving, department: product}
---
apiVersion: v1
kind: Namespace
metadata:
  name: training
  labels: {stencil.sh/scheduling: enabled, stencil.sh/queue: training, department: product}
---
apiVersion: v1
kind: Namespace
metadata:
  name: vision
  labels: {stencil.sh/scheduling: enabled, stencil.sh/queue: vision, department: research}
---
apiVersion: v1
kind: Namespace
metadata:
  name: speech
  labels: {stencil.sh/scheduling: enabled, stencil.sh/queue: speech, department: research}
---
apiVersion: v1
kind: Namespace
metadata:
  name: analytics
  labels: {stencil.sh/scheduling: enabled, stencil.sh/queue: analytics, department: analytics}
