{{- /* Stencil keeps two policies current. Their bindings, which say where they apply and what they do, are not its to write. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":live-rules") | nindent 2 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    resourceNames: [stencil-guard-gpu-cards, stencil-guard-usable-queue]
    verbs: [create, patch, update, delete]
{{- if dig "admission" "liveRules" true .Values.config }}
---
{{ include "stencil.binding" (list . ":live-rules" "ClusterRole") }}
{{- end }}
