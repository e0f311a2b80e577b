# Code generated from deploy/chart by "make generate". DO NOT EDIT.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: stencil
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
value: 1000000000
description: For Stencil's own pods, which other pods wait for.
---
apiVersion: v1
kind: Namespace
metadata:
  name: stencil-system
  labels:
    app.kubernetes.io/name: stencil
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: stencil-system
  name: stencil
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: stencil
      app.kubernetes.io/instance: stencil
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: stencil-system
  name: stencil
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: stencil-system
  name: stencil
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
data:
  config.yaml: |
    apiVersion: config.stencil.sh/v1alpha1
    kind: Configuration
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:metrics-server
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  # Asking the API server who a scraper is, and whether it may read.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:metrics-reader
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:scheduler
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  # The cluster's state, and what selects, owns or protects pods.
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, services, replicationcontrollers]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  # Placing pods, and saying why they wait.
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch, update]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch, update]
  # Preemption.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # Volumes.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get, list, watch, patch, update]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [get, list, watch]
  # Dynamic resource allocation. A claim made for an extended resource is owned by its pod.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status]
    verbs: [get, list, watch, patch, update]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/binding]
    verbs: [patch, update]
  - apiGroups: [""]
    resources: [pods/finalizers]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stencil:webhook
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # Reading the rules, and publishing the CA of a built-in certificate.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [stencil-webhook]
    verbs: [list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stencil:metrics-server
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stencil:metrics-server
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stencil:scheduler
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stencil:scheduler
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stencil:webhook
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stencil:webhook
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: stencil-system
  name: stencil:leader-election
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: stencil-system
  name: stencil:webhook-certificate
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [stencil-webhook]
    verbs: [get, list, watch, update]
  # RBAC cannot limit a creation to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: stencil-system
  name: stencil:leader-election
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: stencil:leader-election
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: stencil-system
  name: stencil:webhook-certificate
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: stencil:webhook-certificate
subjects:
  - kind: ServiceAccount
    name: stencil
    namespace: stencil-system
---
apiVersion: v1
kind: Service
metadata:
  namespace: stencil-system
  name: stencil-metrics
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
---
apiVersion: v1
kind: Service
metadata:
  namespace: stencil-system
  name: stencil-webhook
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  selector:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: stencil-system
  name: stencil
  labels:
    app.kubernetes.io/name: stencil
    app.kubernetes.io/instance: stencil
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: stencil
      app.kubernetes.io/instance: stencil
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: stencil
        app.kubernetes.io/name: stencil
      annotations:
        checksum/config: 44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a
    spec:
      serviceAccountName: stencil
      priorityClassName: "stencil"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: stencil
          image: "registry.example.com/stencil:v0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - run
            - --scheduler-name=stencil
            - --config=/etc/stencil/config.yaml
            - --health-address=:8081
            - --metrics-address=:8443
            - --log-format=json
            - --v=0
          ports:
            - name: health
              containerPort: 8081
            - name: metrics
              containerPort: 8443
            - name: webhook
              containerPort: 9443
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            initialDelaySeconds: 15
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
          volumeMounts:
            - name: config
              mountPath: /etc/stencil
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: stencil
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: stencil
              app.kubernetes.io/instance: stencil
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: stencil
              app.kubernetes.io/instance: stencil
