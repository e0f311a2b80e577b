apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "stencil.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "stencil.selector" . | nindent 6 }}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "stencil.clusterMetadata" (list . "") | nindent 2 }}
value: 1000000000
description: For Stencil's own pods, which other pods wait for.
{{- end }}
