{{/*
The chart has the built-in rules ready-made. Any others must be compiled, so for
them a Job runs "stencil policies enable".
*/}}

{{/* True once the values have had rules. The ConfigMap remembers that, so that taking out the last one removes it too. */}}
{{- define "stencil.declaresRules" -}}
{{- $own := omit (.Values.config.admission | default dict) "webhook" "liveRules" -}}
{{- $before := lookup "v1" "ConfigMap" "stencil-system" "stencil" | dig "metadata" "annotations" "stencil.sh/declares-rules" "" -}}
{{- if and (eq .Values.schedulerName "stencil") (ne .Values.admission.mode "manual") (or $own .Values.admission.rules $before) }}true{{ end -}}
{{- end }}

{{/* Also true if the installed rules are not the chart's as it made them: applying those over them would lose rules. */}}
{{- define "stencil.rulesNeedJob" -}}
{{- $installed := lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" "stencil-probe" | dig "metadata" "annotations" dict -}}
{{- $record := get $installed "stencil.sh/admission-config" | default "{}" | fromJson -}}
{{- $takenOver := and $installed (or (not (hasKey $installed "meta.helm.sh/release-name")) (hasKey $installed "helm.sh/resource-policy") (omit $record "guards" "webhook")) -}}
{{- if or (include "stencil.declaresRules" .) (dig "scheduler" "aliases" list .Values.config) $takenOver }}true{{ end -}}
{{- end }}

{{/*
Before an upgrade, one Job writes the new rules, so that a bad one stops the upgrade
and Helm leaves the old objects in place. After it, another waits for them to work and
removes what has gone. They have no priority class, since the first may run before that exists.
*/}}
{{- define "stencil.rulesJobs" -}}
{{- $hooks := "pre-upgrade,post-install,post-upgrade,post-rollback" -}}
{{- $declared := include "stencil.declaresRules" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: stencil-system
  name: stencil-rules
  {{- include "stencil.hook" (list $hooks 0) | nindent 2 }}
data:
  config: {{ include "stencil.configFile" . | quote }}
  {{- range $name, $text := .Values.admission.rules }}
  {{ printf "%s.yaml" (regexReplaceAll "[.](ya?ml|json)$" $name "") | quote }}: {{ kindIs "string" $text | ternary $text (toYaml $text) | quote }}
  {{- end }}
---
{{ include "stencil.hookAccount" (list . "rules" $hooks (include "stencil.rightsToRules" "get, list, create, update, delete") (include "stencil.rightsBesideRules" "get, list, create, update, delete")) }}
{{- range $name, $hook := dict "stencil-rules-write" "pre-upgrade" "stencil-rules" "post-install,post-upgrade,post-rollback" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: stencil-system
  name: {{ $name }}
  annotations:
    helm.sh/hook: {{ $hook }}
    helm.sh/hook-weight: "2"
    # One that fails stays, since its log names the fault.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  activeDeadlineSeconds: 280
  template:
    spec:
      serviceAccountName: stencil-rules
      restartPolicy: Never
      {{- omit (include "stencil.podSpec" $ | fromYaml) "priorityClassName" | toYaml | nindent 6 }}
      containers:
        - name: stencil
          args:
            - policies
            - enable
            - --config=/etc/stencil/config
            {{- if $.Values.admission.rules }}
            - --filename=/etc/stencil
            {{- end }}
            - --mode={{ include "stencil.admissionMode" $ }}
            - --certificates={{ $.Values.webhook.certificates }}
            {{- if eq $hook "pre-upgrade" }}
            - --timeout=0
            {{- else }}
            - --timeout=4m
            {{- if and $declared $.Values.admission.prune }}
            - --prune
            {{- end }}
            {{- end }}
          {{- include "stencil.container" $ | nindent 10 }}
          volumeMounts:
            - {name: rules, mountPath: /etc/stencil, readOnly: true}
      volumes:
        - name: rules
          configMap: {name: stencil-rules}
{{- end }}
{{- end }}
