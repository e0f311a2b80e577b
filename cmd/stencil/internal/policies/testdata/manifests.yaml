apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels: {stencil.sh/scheduling: enabled, stencil.sh/scheduler: batch, stencil.sh/queue: research, team: a}
---
apiVersion: v1
kind: Namespace
metadata: {name: team-b}
---
apiVersion: v1
kind: Service
metadata: {name: web}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: team-a}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {app: a}
        spec:
          containers: [{name: main, image: "app:latest"}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  annotations: {stencil.sh/min-member: "3"}
spec: {replicas: 2, podManagementPolicy: Parallel, template: {spec: {containers: [{name: main, image: "db:1"}]}}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: "train\e[2J"
  annotations: {stencil.sh/min-member: all}
spec: {template: {spec: {containers: [{name: main, image: "app:1"}]}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec: {template: {spec: {containers: [{name: main, image: "app:1"}]}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: restored
  labels: {stencil.sh/template-uid: old}
spec: {containers: [{name: main, image: "app:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: outside, namespace: team-b}
