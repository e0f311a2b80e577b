package oracle

import "fmt"

// profiles are kube-scheduler profiles as users write them.
var profiles = []string{
	`
  pluginConfig:
  - name: NodeResourcesFit
    args:
      scoringStrategy:
        type: MostAllocated
        resources: [{name: cpu, weight: 2}, {name: memory, weight: 1}, {name: example.com/gpu, weight: 5}]
`, `
  pluginConfig:
  - name: NodeResourcesFit
    args:
      scoringStrategy:
        type: RequestedToCapacityRatio
        resources: [{name: cpu, weight: 3}, {name: memory, weight: 1}, {name: ephemeral-storage, weight: 1}, {name: example.com/gpu, weight: 2}]
        requestedToCapacityRatio:
          shape: [{utilization: 10, score: 0}, {utilization: 70, score: 10}, {utilization: 95, score: 3}]
`, `
  plugins:
    multiPoint:
      enabled: [{name: TaintToleration, weight: 1}, {name: ImageLocality, weight: 7}, {name: InterPodAffinity, weight: 5}]
    score:
      enabled: [{name: NodeResourcesFit, weight: 9}, {name: PodTopologySpread, weight: 1}]
  pluginConfig:
  - name: InterPodAffinity
    args: {hardPodAffinityWeight: 40}
  - name: NodeResourcesBalancedAllocation
    args:
      resources: [{name: cpu, weight: 1}, {name: memory, weight: 1}, {name: example.com/gpu, weight: 1}, {name: hugepages-2Mi, weight: 1}]
`, `
  plugins:
    multiPoint:
      disabled: [{name: ImageLocality}, {name: NodePorts}, {name: DefaultPreemption}]
    score:
      disabled: [{name: NodeResourcesBalancedAllocation}, {name: TaintToleration}]
  pluginConfig:
  - name: InterPodAffinity
    args: {hardPodAffinityWeight: 0, ignorePreferredTermsOfExistingPods: true}
  - name: PodTopologySpread
    args: {defaultingType: List}
`, `
  pluginConfig:
  - name: PodTopologySpread
    args:
      defaultingType: List
      defaultConstraints:
      - {maxSkew: 3, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}
      - {maxSkew: 1, topologyKey: rack, whenUnsatisfiable: ScheduleAnyway}
      - {maxSkew: 2, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}
`, `
  pluginConfig:
  - name: NodeAffinity
    args:
      addedAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions: [{key: generation, operator: NotIn, values: ["1"]}]
        preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 30
          preference:
            matchExpressions: [{key: disk, operator: In, values: [ssd]}]
  - name: NodeResourcesFit
    args:
      ignoredResourceGroups: [example.com]
`, `
  plugins:
    multiPoint:
      disabled: [{name: PodTopologySpread}, {name: TaintToleration}]
    filter:
      disabled: [{name: InterPodAffinity}]
    preScore:
      disabled: [{name: NodeAffinity}]
    score:
      disabled: [{name: NodeAffinity}]
  pluginConfig:
  - name: NodeResourcesFit
    args:
      ignoredResources: [example.com/gpu]
`, `
  plugins:
    score:
      disabled: [{name: GPUPacking}]
`,
}

// randomConfig returns the scheduler section of a config file. Odd seeds take
// the profiles in turn, so that a short run has them all; even ones have the default.
func randomConfig(d dice, seed uint64) string {
	config := fmt.Sprintf("maxRankings: %d\nrankingIdleTime: %s\n", pick(d, 1, 3, 256, 256, 256, 256, 256, 256), pick(d, "20s", "5m", "1h"))
	if seed%2 == 1 {
		config += "profile:" + profiles[seed/2%uint64(len(profiles))]
	}
	return config
}
