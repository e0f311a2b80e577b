apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "stencil.metadata" (list . "") | nindent 2 }}
