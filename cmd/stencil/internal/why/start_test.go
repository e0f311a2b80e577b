package why

import (
	"fmt"
	"strings"
	"testing"
)

// started is a pod that has run on node a for ten minutes, with no grace period.
func started(name, metadata, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: ns, name: %s, %s}, status: {phase: Running, startTime: "2027-01-04T11:50:00Z"},
		spec: {schedulerName: stencil, nodeName: a, terminationGracePeriodSeconds: 0, containers: [{name: c, image: app, resources: {requests: {cpu: 2}}}], %s}}`,
		name, metadata, spec)
}

func ownedBy(apiVersion, kind, name string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %[3]s, controller: true}]", apiVersion, kind, name)
}

const (
	ends, endsInAnHour = "restartPolicy: Never", "restartPolicy: Never, activeDeadlineSeconds: 4200"
	guess              = "annotations: {stencil.sh/expected-runtime: 40m}"
)

func reservedFor(pod, more string) string {
	return own("Reservation", "name: r", fmt.Sprintf(`schedulerName: stencil, kind: Starvation, queue: default, priority: 0, owner: {kind: Pod, namespace: ns, name: %s, uid: %[1]s},
		since: "2027-01-04T11:00:00Z", until: "2027-01-04T13:30:00Z", rooms: [{node: a, pods: [%[1]s], resources: {cpu: 4}}], %s`, pod, more))
}

func TestWhenAPodWillStart(t *testing.T) {
	prep := ownedBy("batch/v1", "Job", "prep") + ", " + guess
	for name, tc := range map[string]struct {
		cluster []string
		want    string
	}{
		"with no room held": {[]string{started("x", prep, endsInAnHour), started("z", prep, endsInAnHour)}, `
When p will start
  In about 30m (12:30 UTC), and at the latest in 1h (13:00 UTC).
  No room is held for it yet, so neither time is firm: younger and smaller work may still take its room.

It waits for
  Job ns/prep (2 pods): ends in about 30m, by its expected-runtime, and at the latest in 1h
`},
		"with a reservation": {[]string{started("x", "", endsInAnHour), reservedFor("p", "")}, `
When p will start
  In about 1h (13:00 UTC), and at the latest in 1h (13:00 UTC).
  Room is held for it, so the latest time is firm unless work that outranks it arrives.

It waits for
  Pod ns/x: ends in about 1h, by its deadline
`},
		"behind other work": {[]string{started("x", guess, ends), pod("older", "", "cpu: 3", endsInAnHour)}, `
When p will start
  In about 1h41m (13:41 UTC).
  There is no latest time, since work that it may have to wait for has no deadline.
  1 other pod or gang starts before it.

It waits for
  Pod ns/older: starts first, and ends in about 1h41m, by its deadline
  Pod ns/x: ends in about 30m, by its expected-runtime
`},
		"behind work with no end": {[]string{started("x", ownedBy("apps/v1", "StatefulSet", "db"), ""), started("z", "annotations: {stencil.sh/expected-runtime: 1m}", ends)}, `
When p will start
  Unknown: what it waits for has no end in sight.

It waits for
  StatefulSet ns/db (1 pod): never ends
  Pod ns/z: has no known end: it has outlived its estimate, and has no deadline
`},
	} {
		t.Run(name, func(t *testing.T) {
			if got := explain(t, append(tc.cluster, node("a", "4", "", ""), pod("p", "", "cpu: 4"))...); !strings.HasSuffix(got, tc.want) {
				t.Errorf("want it to end with%s\ngot\n%s", tc.want, got)
			}
		})
	}
}

func TestABackfilledPodIsToldItsTerms(t *testing.T) {
	large := strings.Replace(pod("large", "", "cpu: 4"), "labels: {}", ownedBy("batch/v1", "Job", "train"), 1)
	for annotation, want := range map[string]string{
		`stencil.sh/backfill-until: "2027-01-04T12:20:00Z"`: "It may run until Jan 4 12:20:00 UTC",
		"stencil.sh/backfill-for: r":                        "will be evicted for Pod ns/large, which is due in about 45m.",
		"stencil.sh/backfill-for: train":                    "will be evicted for Pod ns/large, which is due in about 45m.",
		"stencil.sh/backfill-for: gone":                     "no reservation that could have it evicted is listed any more",
	} {
		got := explain(t, node("a", "4", "", ""), started("p", "annotations: {"+annotation+"}", ends), large, reservedFor("large", `start: "2027-01-04T12:45:00Z"`))
		if !strings.Contains(got, want) {
			t.Errorf("want %q in\n%s", want, got)
		}
	}
}
