package get

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

// metered has used an hour of a GPU on 1 and 8 March, and has held 2 GPUs and a CPU since 18:00 on 9 March.
func metered(name, parent string) string {
	return fmt.Sprintf(`{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: %q}, spec: {parent: %q}, status: {
		usage: {until: "2026-03-09T18:00:00Z", gpus: 2, cpus: 1, days: [{date: "2026-03-01", gpuSeconds: 3600}, {date: "2026-03-08", gpuSeconds: 3600}]}}}`, name, parent)
}

func TestUsageRunsOnToNowAndCountsAChildOnce(t *testing.T) {
	v := viewOf(t, metered("team", "dept"), queueOf("dept", ""), queueOf("idle", ""), "{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: theirs}}")
	var table strings.Builder
	if err := reportUsage(v.view, time.Date(2026, 3, 8, 0, 0, 0, 0, time.UTC), noon).writeTable(&table); err != nil {
		t.Fatal(err)
	}
	wantRows(t, table.String(), `QUEUE PARENT DAY (UTC) GPU-HOURS CPU-HOURS
dept <none> 2026-03-08 1.00 0.00
dept <none> 2026-03-09 12.00 6.00
dept <none> 2026-03-10 24.00 12.00
dept <none> total 37.00 18.00
team dept 2026-03-08 1.00 0.00
team dept 2026-03-09 12.00 6.00
team dept 2026-03-10 24.00 12.00
team dept total 37.00 18.00
idle <none> total 0.00 0.00
<all> <none> since 2026-03-08 37.00 18.00`)
	want := []string{"queue default has no object to record its usage in; create a Queue of that name", "Volcano's Queues record no usage, so there is no row for theirs"}
	if diff := cmp.Diff(want, v.warnings); diff != "" {
		t.Errorf("warnings (-want +got):\n%s", diff)
	}
}

func TestTheTotalIsThatOfTheHighestChosenQueues(t *testing.T) {
	for names, want := range map[string]float64{"dept lab": 4 * 38, "lab": 38, "team other": 3 * 38, "dept team other lab": 4 * 38} {
		v := viewOf(t, metered("dept", ""), metered("team", "dept"), metered("other", "dept"), metered("lab", "team"))
		v.names = strings.Fields(names)
		r := reportUsage(v.view, time.Time{}, noon)
		if r.Total.GPU != want || !slices.Equal(v.warnings, []string{"a Queue keeps 62 days of usage, so this starts on 2026-01-08"}) {
			t.Errorf("%s: got %v with %q, want %v", names, r.Total.GPU, v.warnings, want)
		}
	}
}

func TestAQueueThatMovesTakesItsHoursAlong(t *testing.T) {
	for _, parent := range []string{"a", "b"} {
		v := viewOf(t, queueOf("a", ""), queueOf("b", ""), metered("team", parent))
		r := reportUsage(v.view, time.Time{}, noon)
		got := map[string]float64{"<all>": r.Total.GPU}
		for _, item := range r.Items {
			got[item.Name] = item.GPU
		}
		want := map[string]float64{"<all>": 38, "a": 0, "b": 0, "team": 38}
		want[parent] = 38
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("below %s (-want +got):\n%s", parent, diff)
		}
	}
}

func TestSince(t *testing.T) {
	for text, want := range map[string]string{
		"7d": "2026-03-03", "0d": "2026-03-10", "36h": "2026-03-09", "37h": "2026-03-08", "2026-03-01": "2026-03-01",
		"": "", "d": "", "-1d": "", "1.5d": "", "-1h": "", "7": "", "2026-03-11": "", "2026-02-30": "", "99999999999999999999d": "",
	} {
		start, err := parseSince(text, noon.In(time.FixedZone("east", 14*3600)))
		if (err != nil) != (want == "") || err == nil && start.Format(time.RFC3339) != want+"T00:00:00Z" {
			t.Errorf("%q: got %v, %v; want %q", text, start, err, want)
		}
	}
}

func TestNamesStayTextInASpreadsheetAndComeBack(t *testing.T) {
	for guarded, names := range map[bool][]string{
		true:  {"007", "1e5", "2026-03-01", "true", "FALSE", "mar-1", "dec2026", "=1+1", "+a", "-a", "@a", "'a", " =a"},
		false: {"research", "team-1", "marketing", "true-north", `a,"b"`},
	} {
		for _, name := range names {
			r := usageReport{Items: []queueUsage{{Name: name, Parent: name, Days: []dailyUsage{{"2026-03-01", hours{1234567.5, 0.0001}}}}}}
			var file strings.Builder
			if err := r.writeCSV(&file); err != nil {
				t.Fatal(err)
			}
			cell := name
			if guarded {
				cell = "'" + name
			}
			rows, err := csv.NewReader(strings.NewReader(file.String())).ReadAll()
			if want := []string{cell, cell, "2026-03-01", "1234567.5", "0.0001"}; err != nil || !slices.Equal(rows[1], want) {
				t.Errorf("got %q, %v; want %q", rows, err, want)
			}
		}
	}
}
