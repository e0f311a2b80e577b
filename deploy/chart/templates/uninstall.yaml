{{- /*
Before anything is deleted, a Job removes the rules and waits until the API
server has stopped routing. A pod routed to a Stencil that is gone would wait for
ever. The Job's rights exist only while it runs.
*/ -}}
{{- define "stencil.hook" -}}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: {{ . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end -}}
{{- if eq .Values.schedulerName "stencil" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: stencil-system
  name: stencil-uninstall
  {{- include "stencil.hook" 0 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:uninstall
  {{- include "stencil.hook" 0 | nindent 2 }}
rules:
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
  name: stencil:uninstall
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
{{- range list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  {{- if eq . "Role" }}
  namespace: stencil-system
  {{- end }}
  name: stencil:uninstall
  {{- include "stencil.hook" 1 | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ . }}
  name: stencil:uninstall
subjects:
  - kind: ServiceAccount
    namespace: stencil-system
    name: stencil-uninstall
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: stencil-system
  name: stencil-uninstall
  {{- include "stencil.hook" 2 | nindent 2 }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 240
  template:
    spec:
      serviceAccountName: stencil-uninstall
      restartPolicy: Never
      {{- include "stencil.podSpec" . | nindent 6 }}
      containers:
        - name: stencil
          args: [policies, disable]
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          {{- include "stencil.container" . | nindent 10 }}
{{- end }}
