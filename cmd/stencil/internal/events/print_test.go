package events

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var (
	noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)
	web  = Workload{Kind: "Deployment", Name: "web", namespace: "ns"}
)

// placements returns n placements of web's pods, one each interval from noon on.
func placements(n int, interval time.Duration) []Event {
	events := make([]Event, n)
	for i := range events {
		events[i] = Event{
			Time: noon.Add(time.Duration(i) * interval), Type: Placed, Namespace: "ns", Pod: "web-x", Node: "n1",
			Workload: web, progress: progress{placed: i + 1, pods: i + 1},
		}
	}
	return events
}

func TestLines(t *testing.T) {
	full := Event{Time: noon, Type: Waiting, Namespace: "ns", Pod: "web-y", Workload: web, Reason: "Unschedulable", Message: "full"}
	hostile := Event{Time: noon, Type: Waiting, Namespace: "ns", Pod: "p", Reason: "R", Message: "\x1b[2J\n\u009b"}
	for name, tc := range map[string]struct {
		printer printer
		events  []Event
		want    string
	}{
		"a burst is one line": {
			printer{folder: &folder{}}, placements(4212, time.Millisecond),
			"12:00:04 placed    ns/web: 4,212 of 9,000 placed, 1,000 a second\n",
		},
		"a long burst reports its progress": {
			printer{folder: &folder{}}, placements(7000, time.Millisecond),
			"12:00:04 placed    ns/web: 5,000 of 9,000 placed, 1,000 a second\n" +
				"12:00:06 placed    ns/web: 7,000 of 9,000 placed, 1,000 a second (2,000 new)\n",
		},
		"a trickle is not folded": {
			printer{folder: &folder{}}, placements(2, 2*time.Second),
			"12:00:00 placed    ns/web-x on n1\n12:00:02 placed    ns/web-x on n1\n",
		},
		"waits fold by reason, and stay ahead of the placements that end them": {
			printer{folder: &folder{}}, append([]Event{full, full}, placements(2, time.Millisecond)...),
			"12:00:00 waiting   ns/web: 2 pods: Unschedulable: full\n12:00:00 placed    ns/web: 2 of 9,000 placed\n",
		},
		"a lone pod's line does not overtake a burst that ended before it": {
			printer{folder: &folder{}},
			append(placements(2, time.Millisecond), Event{Time: noon.Add(time.Second / 2), Type: Placed, Namespace: "ns", Pod: "p", Node: "n2"}),
			"12:00:00 placed    ns/web: 2 of 9,000 placed\n12:00:00 placed    ns/p on n2\n",
		},
		"moves fold by their two ends, and other events do not fold": {
			printer{folder: &folder{}},
			[]Event{
				{Time: noon, Type: ShardMoved, Node: "n1", Message: "from shard a to shard b: hot"},
				{Time: noon, Type: ShardMoved, Node: "n2", Message: "from shard a to shard b: warm"},
				{Time: noon, Type: ShardMoved, Node: "n3", Message: "from shard b to shard a: cold"},
				{Time: noon, Type: LockStalled, Node: "n1", Message: "held"},
				{Time: noon, Type: LockStalled, Node: "n2", Message: "held"},
				{Time: noon, Type: GangStarted, Namespace: "ns", Group: "train", Workload: web, Message: "placed"},
			},
			"12:00:00 shard-moved 2 nodes: from shard a to shard b\n12:00:00 shard-moved n3: from shard b to shard a: cold\n" +
				"12:00:00 lock-stalled n1: held\n12:00:00 lock-stalled n2: held\n12:00:00 gang-started ns/train: placed\n",
		},
		"each pod gets a line on request": {
			printer{}, placements(2, 0),
			"12:00:00 placed    ns/web-x on n1\n12:00:00 placed    ns/web-x on n1\n",
		},
		"a wait leaves out that preemption is no help, and breaks between words on a terminal": {
			printer{width: 60},
			[]Event{{Time: noon, Type: Waiting, Namespace: "ns", Pod: "p", Reason: "Unschedulable", Message: "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes"}},
			"12:00:00 waiting   ns/p: Unschedulable: 0/1 nodes are\n                   available: 1 Insufficient cpu.\n",
		},
		"the cluster's text stays text": {printer{}, []Event{hostile}, `12:00:00 waiting   ns/p: R: \x1b[2J\n\u009b` + "\n"},
		"JSON is one object a line": {
			printer{json: true, folder: &folder{}}, []Event{full, hostile},
			`{"time":"2030-01-02T12:00:00Z","type":"waiting","namespace":"ns","pod":"web-y","workload":{"kind":"Deployment","name":"web"},"reason":"Unschedulable","message":"full"}` + "\n" +
				`{"time":"2030-01-02T12:00:00Z","type":"waiting","namespace":"ns","pod":"p","reason":"R","message":"\u001b[2J\n\u009b"}` + "\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			p := tc.printer
			p.out, p.sizeOf = bufio.NewWriter(&out), func(Workload) int { return 9000 }
			for _, e := range tc.events {
				if p.flush(e.Time, false) != nil || p.print(e, e.Time) != nil {
					t.Fatal("cannot write")
				}
			}
			if err := p.flush(noon, true); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(tc.want, out.String()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAWorkloadIsNamedAsForKubectl(t *testing.T) {
	e := placements(1, 0)[0]
	for ref, want := range map[string]bool{
		"web": true, "deploy/web": true, "Deployment/web": true, "deployments.apps/web": true, "web-x": true, "po/web-x": true,
		"we": false, "job/web": false, "pod/web": false,
	} {
		if got := (filter{workloads: []string{ref}}).keeps(e); got != want {
			t.Errorf("--workload %s: kept is %t", ref, got)
		}
	}
}
