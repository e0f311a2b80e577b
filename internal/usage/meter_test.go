package usage

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

var midnight = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)

func cpus(n float64) Amounts { return Amounts{v1.ResourceCPU: n} }

func TestUseCountsHalfAfterEachHalfLife(t *testing.T) {
	var m Meter
	m.Hold(midnight, cpus(8), Own{CPUs: 8}, day)
	m.Hold(midnight.Add(day), nil, Own{}, day)
	for days, want := range map[int]Amounts{1: cpus(4), 3: cpus(1), 100: {}} {
		if diff := cmp.Diff(want, m.Recent(midnight.AddDate(0, 0, days), day)); diff != "" {
			t.Errorf("after %d days (-want +got)\n%s", days, diff)
		}
	}
}

func TestUseIsSplitAtMidnightInUTC(t *testing.T) {
	var m Meter
	from := midnight.Add(-time.Hour).In(time.FixedZone("", 9*3600))
	m.Hold(from, nil, Own{0.5, 2}, day)
	want := []Day{{midnight.Add(-day), 1800, 7200}, {midnight, 43200, 172800}, {midnight.Add(day), 30, 120}}
	if diff := cmp.Diff(want, m.Days(midnight.Add(day+time.Minute))); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestAStatusStaysWithinItsBoundsWhateverIsHeldForHowLong(t *testing.T) {
	var m Meter
	m.Hold(midnight, cpus(most), Own{most, most}, day)
	m.Hold(midnight.AddDate(200, 0, 0).Add(time.Hour), nil, Own{}, day)
	days := m.Status().Days
	if len(days) != v1alpha1.MaxUsageDays || days[0].GPUSeconds != most {
		t.Errorf("there are %d days, and the first is %+v", len(days), days[0])
	}
}

func TestNeitherTimeNorAClockThatGoesBackChangesWhatIsRecorded(t *testing.T) {
	var m Meter
	m.Hold(midnight, cpus(1), Own{CPUs: 1}, day)
	m.Hold(midnight.Add(time.Hour), cpus(2), Own{CPUs: 2}, day)
	before := m.Status()
	m.Hold(midnight.Add(10*day), cpus(2), Own{CPUs: 2}, day)
	m.Hold(midnight, cpus(3), Own{CPUs: 2}, day)
	if diff := cmp.Diff(before, m.Status()); diff != "" {
		t.Errorf("(-before +after)\n%s", diff)
	}
}

func TestAMeterThatIsRestoredAtEveryChangeAgreesWithOneThatIsNot(t *testing.T) {
	var kept, restored Meter
	random, now := rand.New(rand.NewPCG(1, 1)), midnight
	for range 500 {
		now = now.Add(time.Duration(random.IntN(30000)) * time.Second)
		milli, gpus := random.Int64N(3)*random.Int64N(64000), float64(random.IntN(80))/10
		kept.Hold(now, cpus(float64(milli)/1000), Own{gpus, float64(milli) / 1000}, day)
		restored.Hold(now, cpus(float64(milli)/1000), Own{gpus, float64(milli) / 1000}, day)

		stored, err := json.Marshal(v1alpha1.QueueStatus{Allocated: v1.ResourceList{v1.ResourceCPU: *resource.NewMilliQuantity(milli, resource.DecimalSI)}, Usage: restored.Status()})
		var status v1alpha1.QueueStatus
		if err != nil || json.Unmarshal(stored, &status) != nil {
			t.Fatalf("the status %s cannot be stored: %v", stored, err)
		}
		restored = Of(&status)
	}
	if diff := cmp.Diff(kept.Days(now), restored.Days(now), cmpopts.EquateApprox(0, 10)); diff != "" {
		t.Errorf("the days (-kept +restored)\n%s", diff)
	}
	if a, b := kept.Recent(now, day)[v1.ResourceCPU], restored.Recent(now, day)[v1.ResourceCPU]; math.Abs(a-b) > 1e-4 || a == 0 {
		t.Errorf("the recent use is %v, and %v once restored", a, b)
	}
}
