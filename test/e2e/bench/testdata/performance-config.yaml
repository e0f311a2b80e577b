# A suite in the format of Kubernetes' scheduler_perf.
- name: Tiny
  defaultPodTemplatePath: pod.yaml
  workloadTemplate:
    - opcode: createNodes
      count: 3
      labelNodePrepareStrategy: {labelKey: zone, labelValues: [east, west]}
    - {opcode: createPods, count: 2, namespace: early, skipWaitToCompletion: true, templateParams: {zone: west}}
    - {opcode: barrier}
    - {opcode: deletePods, namespace: early}
    - {opcode: createPods, countParam: $pods, collectMetrics: true, templateParams: {zone: east}}
  workloads:
    - {name: 6Pods, params: {pods: 6}}
    - {name: Gated, params: {pods: 6}, featureGates: {GenericWorkload: true}}
