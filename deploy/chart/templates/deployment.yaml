apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "stencil.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "stencil.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "stencil.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* The file is read at the start only, so a new config needs new pods. */}}
        {{- merge (dict "checksum/config" (toYaml .Values.config | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "stencil.name" . }}
      {{- include "stencil.podSpec" . | nindent 6 }}
      containers:
        - name: stencil
          {{- include "stencil.container" . | nindent 10 }}
          args:
            - run
            - --scheduler-name={{ .Values.schedulerName }}
            - --config=/etc/stencil/config.yaml
            - --health-address=:8081
            {{- if .Values.metrics.enabled }}
            - --metrics-address=:{{ .Values.metrics.port }}
            {{- end }}
            {{- if not (include "stencil.servesWebhook" .) }}
            - --components=-webhook
            {{- end }}
            - --log-format={{ .Values.log.format }}
            - --v={{ .Values.log.verbosity }}
          ports:
            - name: health
              containerPort: 8081
            {{- if .Values.metrics.enabled }}
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
            {{- end }}
            {{- if include "stencil.servesWebhook" . }}
            - name: webhook
              containerPort: {{ dig "admission" "webhook" "address" "" .Values.config | default ":9443" | splitList ":" | last | int }}
          # Until the API server has seen this pod leave the Service, it sends reviews
          # here. Refusing them would let new pods in unrouted.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            initialDelaySeconds: 15
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - name: config
              mountPath: /etc/stencil
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: {{ include "stencil.name" . }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "stencil.selector" $ | nindent 14 }}
        {{- end }}
