package why

import (
	"strings"
	"testing"
)

func TestAPodThatIsKeptOutOfReservedRoom(t *testing.T) {
	const planned = `start: "2027-01-04T13:00:00Z"`
	for name, tc := range map[string]struct {
		blocker, record, requests, spec string
		want                            []string
	}{
		"with no deadline": {endsInAnHour, planned, "cpu: 1", ends, []string{
			"2. NoBackfill: Pod ns/large is planned to start in about 1h. The pod has no deadline", "is not preemptible",
			"can take it 1 nodeSelector host=a does not match 1 room is reserved for pod ns/large Nearest nodes a: room is reserved for pod ns/large Z: nodeSelector",
		}},
		"with too long a grace period": {
			endsInAnHour, planned, "cpu: 1", ends + ", activeDeadlineSeconds: 60, terminationGracePeriodSeconds: 7140",
			[]string{"deadline plus its grace period ends after that, in 2h"},
		},
		"with no planned start": {ends, "", "cpu: 1", endsInAnHour, []string{
			"Pod ns/large has no planned start, so no deadline is short enough", "In about 20m", "It waits for the reservation of Pod ns/large to run out",
		}},
		"that lacks room anyway": {endsInAnHour, planned, "cpu: 3", ends, []string{"1 too little cpu: 3 wanted, at most 2 free Nearest nodes a: 1 cpu short (3 wanted, 2 free); room is reserved"}},
	} {
		t.Run(name, func(t *testing.T) {
			record := strings.Replace(reservedFor("large", tc.record), "13:30", "12:20", 1)
			got := explain(t, node("a", "4", "host: a", ""), node("Z", "4", "", ""), started("x", "", tc.blocker),
				pod("large", "", "cpu: 4", "nodeSelector: {host: a}"), record, pod("p", "", tc.requests, "nodeSelector: {host: a}", tc.spec))
			wantInOrder(t, strings.Join(strings.Fields(got), " "), tc.want)
		})
	}
}
