package play

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"
)

func decode[T any](t *testing.T, list string) (objects []T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("["+list+"]"), &objects); err != nil {
		t.Fatal(err)
	}
	return objects
}

func TestCheck(t *testing.T) {
	const (
		node  = `{metadata: {name: a, labels: {zone: z}}, status: {allocatable: {cpu: 2, pods: 2}}}`
		slice = `{spec: {sharedCounters: [{name: card, counters: {memory: {value: 1}}}], devices: [
			{name: whole}, {name: shared, capacity: {lanes: {value: 3}}},
			{name: left, consumesCounters: [{counterSet: card, counters: {memory: {value: 1}}}]},
			{name: right, consumesCounters: [{counterSet: card, counters: {memory: {value: 1}}}]}]}}`

		small = `containers: [{resources: {requests: {cpu: 1}}}]`
		port  = `containers: [{ports: [{hostPort: 80}]}]`
		alone = `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}}]}}`
		share = `device: shared, shareID: s, consumedCapacity: {lanes: 2}`
	)
	for name, tc := range map[string]struct {
		pods, devices []string
		want          string
	}{
		"a full node":            {pods: []string{small, small}, devices: []string{"device: whole", "device: left", share}},
		"a pod by itself":        {pods: []string{alone}},
		"too much CPU":           {pods: []string{small, `containers: [{resources: {requests: {cpu: 1001m}}}]`}, want: "overfull"},
		"too many pods":          {pods: []string{"", "", ""}, want: "overfull"},
		"a resource it lacks":    {pods: []string{`containers: [{resources: {requests: {a.io/gpu: 1}}}]`}, want: "overfull"},
		"a host port twice":      {pods: []string{port, port}, want: "host port 80"},
		"another zone":           {pods: []string{`nodeSelector: {zone: other}`}, want: "does not select"},
		"an unwanted neighbour":  {pods: []string{alone, small}, want: "anti-affinity"},
		"a claim not reserved":   {pods: []string{`resourceClaims: [{name: gpu}]`}, want: "without its devices"},
		"a device twice":         {devices: []string{"device: whole", "device: whole"}, want: "whole of the pool"},
		"too much of a device":   {devices: []string{share, share}, want: "shared of the pool"},
		"overlapping partitions": {devices: []string{"device: left", "device: right"}, want: "card of the pool"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &state{nodes: decode[v1.Node](t, node), slices: decode[resourceapi.ResourceSlice](t, slice)}
			for _, spec := range tc.pods {
				s.pods = append(s.pods, decode[v1.Pod](t, "{spec: {nodeName: a, "+spec+"}}")...)
			}
			for _, device := range tc.devices {
				s.claims = append(s.claims, decode[resourceapi.ResourceClaim](t, "{status: {allocation: {devices: {results: [{"+device+"}]}}}}")...)
			}
			if err := s.check(); (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got error %v, want %q", err, tc.want)
			}
		})
	}
}
