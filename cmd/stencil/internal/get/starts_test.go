package get

import (
	"fmt"
	"strings"
	"testing"
)

func gangOfOne(name, requests string) string {
	member := strings.Replace(podIn(name+"-0", "default", "", requests), "labels: {", "labels: {stencil.sh/pod-group: "+name+", ", 1)
	return fmt.Sprintf("{apiVersion: stencil.sh/v1alpha1, kind: PodGroup, metadata: {namespace: ns, name: %s}, spec: {minMember: 1}}\n---\n%s", name, member)
}

func TestGroupsThatWaitSayWhenTheyStart(t *testing.T) {
	limited := strings.Replace(podIn("prep", "default", "a", "nvidia.com/gpu: 8"), "spec: {", "spec: {restartPolicy: Never, activeDeadlineSeconds: 3570, ", 1)
	v := viewOf(t, wholeGPUs("a", "H100", 8), limited, gangOfOne("first", "nvidia.com/gpu: 8"), gangOfOne("second", "nvidia.com/gpu: 8"), gangOfOne("vast", "nvidia.com/gpu: 9"))
	wantRows(t, text(t, groups, v, false), `NAME PHASE MIN PLACED WAITING OF MINIMUM STARTS AT THE LATEST WAITS FOR
first Pending 1 0 1 ░░░░░░░░ 0% in about 1h in 1h (not firm) pod/prep
second Pending 1 0 1 ░░░░░░░░ 0% no end in sight unknown pod/first-0
vast Pending 1 0 1 ░░░░░░░░ 0% <none> <none> <none>`)

	v.names = []string{"vast"}
	wantRows(t, text(t, groups, v, false), "NAME PHASE MIN PLACED WAITING OF MINIMUM\nvast Pending 1 0 1 ░░░░░░░░ 0%")
}

func TestAReservationShowsItsStartAndWhetherItHoldsNodes(t *testing.T) {
	v := viewOf(t, `{apiVersion: stencil.sh/v1alpha1, kind: Reservation, metadata: {name: r}, spec: {kind: Starvation, owner: {kind: Pod, namespace: ns, name: p},
		quotaOnly: true, start: "2020-01-01T00:00:00Z", rooms: [{node: a, resources: {cpu: 4}}]}}`)
	wantRows(t, text(t, reservations, v, false), "NAMESPACE OWNER KIND NODES RESOURCES ENDS STARTS\nns pod/p Starvation quota only cpu=4 <none> overdue")
}
