{{- /*
Before anything is deleted, a Job stops the routing, since a pod routed to a
Stencil that is gone would wait for ever. For the default instance it removes the
rules, and for another it disables the namespaces that name it. The Job's rights
exist only while it runs. It requests nothing, so that it fits on a full cluster.
*/ -}}
{{- define "stencil.rightsToDisable" -}}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, patch]
# Naming the pods that still wait.
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end -}}
{{- $name := include "stencil.name" . -}}
{{- $ownsRules := eq .Values.schedulerName "stencil" -}}
{{- if $ownsRules -}}
{{ include "stencil.hookAccount" (list . "uninstall" "pre-delete" (include "stencil.rightsToRules" "list, delete") (include "stencil.rightsBesideRules" "list, delete")) }}
{{- else -}}
{{ include "stencil.hookAccount" (list . "uninstall" "pre-delete" (include "stencil.rightsToDisable" .) "") }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: stencil-system
  name: {{ $name }}-uninstall
  {{- include "stencil.hook" (list "pre-delete" 2) | nindent 2 }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 240
  template:
    spec:
      serviceAccountName: {{ $name }}-uninstall
      restartPolicy: Never
      {{- include "stencil.podSpec" . | nindent 6 }}
      containers:
        - name: stencil
          {{- if $ownsRules }}
          args: [policies, disable]
          {{- else }}
          args: [namespace, disable, --ignore-not-found, "--selector=stencil.sh/scheduler={{ .Values.schedulerName }}"]
          {{- end }}
          {{- include "stencil.container" . | nindent 10 }}
