apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "stencil.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      {{- /* A new pod evicts nobody, so on a full cluster it needs an old one's room. A lone replica must stay. */}}
      {{- $lone := le (int .Values.replicas) 1 }}
      maxUnavailable: {{ $lone | ternary 0 1 }}
      maxSurge: {{ $lone | ternary 1 0 }}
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
            {{- if not .Values.webhook.enabled }}
            - --components=-webhook,-arbiter
            {{- else if not (include "stencil.servesWebhook" .) }}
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
            {{- if .Values.webhook.enabled }}
            - name: webhook
              containerPort: {{ dig "admission" "webhook" "address" "" .Values.config | default ":9443" | splitList ":" | last | int }}
          env:
            # Where standbys forward reviews to, while this pod leads.
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          # Until the API server has seen this pod leave the Services, it sends reviews
          # here. Refusing them would let pods in unrouted, and binds go unreviewed.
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
