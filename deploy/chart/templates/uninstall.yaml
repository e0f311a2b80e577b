{{- /*
Before anything is deleted, a Job stops the routing, since a pod routed to a
Stencil that is gone would wait for ever. For the default instance it removes the
rules, and for another it disables the namespaces that name it. The Job's rights
exist only while it runs. It requests nothing, so that it fits on a full cluster.
*/ -}}
{{- define "stencil.hook" -}}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: {{ . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end -}}
{{- $name := include "stencil.name" . -}}
{{- $ownsRules := eq .Values.schedulerName "stencil" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: stencil-system
  name: {{ $name }}-uninstall
  {{- include "stencil.hook" 0 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}:uninstall
  {{- include "stencil.hook" 0 | nindent 2 }}
rules:
{{- if not $ownsRules }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, patch]
  # Naming the pods that still wait.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
{{- else }}
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - mutatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: stencil-system
  name: {{ $name }}:uninstall
  {{- include "stencil.hook" 0 | nindent 2 }}
rules:
  # Dry runs, which show whether the rules still apply.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, delete]
  - apiGroups: [cert-manager.io]
    resources: [certificates, issuers]
    verbs: [list, delete]
{{- end }}
{{- range $ownsRules | ternary (list "ClusterRole" "Role") (list "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  {{- if eq . "Role" }}
  namespace: stencil-system
  {{- end }}
  name: {{ $name }}:uninstall
  {{- include "stencil.hook" 1 | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ . }}
  name: {{ $name }}:uninstall
subjects:
  - kind: ServiceAccount
    namespace: stencil-system
    name: {{ $name }}-uninstall
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: stencil-system
  name: {{ $name }}-uninstall
  {{- include "stencil.hook" 2 | nindent 2 }}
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
