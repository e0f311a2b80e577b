{{- if or (dig "scheduler" "sharedGPUs" true .Values.config) (dig "shards" "enabled" true .Values.config) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":nodes") | nindent 2 }}
rules:
  # The GPU lock, and handing a node from one shard to another. A guard allows nothing else.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
{{ include "stencil.binding" (list . ":nodes" "ClusterRole") }}
{{- end }}
