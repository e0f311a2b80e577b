// Package usage adds up what a queue holds over time: as a mean in which the past
// fades, and by day. Both follow from the last change, so nothing runs in between.
package usage

import (
	"maps"
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

const day = 24 * time.Hour

// Amounts are in the units of the API: cores, bytes, cards.
type Amounts map[v1.ResourceName]float64

// Day is the use on one day in UTC.
type Day struct {
	Start                  time.Time
	GPUSeconds, CPUSeconds float64
}

// Own is what a queue's own pods hold, without those of the queues below it.
type Own struct{ GPUs, CPUs float64 }

// Meter is one queue's. Its zero value has never held anything.
type Meter struct {
	// The queue has had held and own since until. recent and days count up to then.
	until        time.Time
	held, recent Amounts
	own          Own
	days         []Day
}

// Of returns the Meter that a status records.
func Of(status *v1alpha1.QueueStatus) Meter {
	u := status.Usage
	if u == nil {
		return Meter{}
	}
	m := Meter{until: u.Until.Time, held: amountsOf(status.Allocated), recent: amountsOf(u.Recent), own: Own{bounded(u.GPUs), bounded(u.CPUs)}}
	for _, d := range u.Days {
		start, err := time.Parse(time.DateOnly, d.Date)
		// Only an edit by hand leaves a day out of order.
		if err == nil && !start.After(m.until) && (len(m.days) == 0 || start.After(m.days[len(m.days)-1].Start)) {
			m.days = append(m.days, Day{start, float64(max(0, d.GPUSeconds)), float64(max(0, d.CPUSeconds))})
		}
	}
	return m
}

func amountsOf(list v1.ResourceList) Amounts {
	amounts := make(Amounts, len(list))
	for name, quantity := range list {
		amounts[name] = bounded(quantity)
	}
	return amounts
}

// most is where an amount or a total is cut off, so that it fits in a status.
const most = 1 << 62

func bounded(q resource.Quantity) float64 { return min(max(0, q.AsApproximateFloat64()), most) }

// Status returns what Of reads, beside the allocated resources. It is nil if nothing was ever held.
func (m *Meter) Status() *v1alpha1.QueueUsage {
	if m.until.IsZero() {
		return nil
	}
	u := &v1alpha1.QueueUsage{Until: metav1.NewTime(m.until), GPUs: quantityOf(m.own.GPUs), CPUs: quantityOf(m.own.CPUs)}
	for name, amount := range m.recent {
		if u.Recent == nil {
			u.Recent = make(v1.ResourceList, len(m.recent))
		}
		u.Recent[name] = quantityOf(amount)
	}
	whole := func(seconds float64) int64 { return int64(math.Round(min(seconds, most))) }
	for _, d := range m.days {
		u.Days = append(u.Days, v1alpha1.DailyUsage{Date: d.Start.Format(time.DateOnly), GPUSeconds: whole(d.GPUSeconds), CPUSeconds: whole(d.CPUSeconds)})
	}
	return u
}

// least is the smallest amount that a status shows.
const least = 1e-6

func quantityOf(amount float64) resource.Quantity {
	if amount > 1e6 {
		return *resource.NewQuantity(int64(math.Round(amount)), resource.DecimalSI)
	}
	return *resource.NewScaledQuantity(int64(math.Round(amount/least)), resource.Micro)
}

// Hold notes what the queue has from a time on. It keeps the map.
func (m *Meter) Hold(from time.Time, held Amounts, own Own, halfLife time.Duration) {
	same := func(a, b float64) bool { return math.Abs(a-b) <= 1e-12*a } // A status rounds the last digit.
	if maps.EqualFunc(held, m.held, same) && same(own.GPUs, m.own.GPUs) && same(own.CPUs, m.own.CPUs) {
		return
	}
	if from.After(m.until) {
		m.recent, m.days, m.until = m.Recent(from, halfLife), m.Days(from), from
	}
	m.held, m.own = held, own
}

// Recent returns the mean of what the queue has held. Use counts half after each halfLife, and with 0 not at all.
func (m *Meter) Recent(now time.Time, halfLife time.Duration) Amounts {
	if halfLife == 0 || len(m.recent)+len(m.held) == 0 {
		return nil
	}
	kept := math.Exp2(-float64(max(0, now.Sub(m.until))) / float64(halfLife))
	recent := make(Amounts, len(m.held))
	for name, amount := range m.recent {
		recent[name] = kept * amount
	}
	for name, amount := range m.held {
		recent[name] += (1 - kept) * amount
	}
	maps.DeleteFunc(recent, func(_ v1.ResourceName, amount float64) bool { return amount < least })
	return recent
}

// Days returns those of the last MaxUsageDays on which its own pods held GPUs or CPUs, the oldest first.
func (m *Meter) Days(now time.Time) []Day {
	first := now.UTC().Truncate(day).Add(-(v1alpha1.MaxUsageDays - 1) * day)
	days := slices.DeleteFunc(slices.Clone(m.days), func(d Day) bool { return d.Start.Before(first) })
	from := m.until.UTC()
	if from.Before(first) {
		from = first
	}
	for m.own != (Own{}) && from.Before(now) {
		start := from.Truncate(day)
		if len(days) == 0 || !days[len(days)-1].Start.Equal(start) {
			days = append(days, Day{Start: start})
		}
		next, d := start.Add(day), &days[len(days)-1]
		seconds := min(next.Sub(from), now.Sub(from)).Seconds()
		d.GPUSeconds, d.CPUSeconds, from = d.GPUSeconds+m.own.GPUs*seconds, d.CPUSeconds+m.own.CPUs*seconds, next
	}
	return days
}
