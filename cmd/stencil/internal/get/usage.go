package get

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/complete"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/usage"
)

const day = 24 * time.Hour

// usageReport is "get usage -o json".
type usageReport struct {
	Since time.Time    `json:"since"`
	Until time.Time    `json:"until"`
	Items []queueUsage `json:"items"`
	// Total leaves out the items that are below another, whose figures include theirs.
	Total hours `json:"total"`
}

type queueUsage struct {
	Name   string `json:"name"`
	Parent string `json:"parent,omitempty"`
	hours
	Days []dailyUsage `json:"days"`
}

type dailyUsage struct {
	Date string `json:"date"`
	hours
}

type hours struct {
	GPU float64 `json:"gpuHours"`
	CPU float64 `json:"cpuHours"`
}

// plus keeps four decimals, which is finer than a second.
func (h hours) plus(gpu, cpu float64) hours {
	return hours{math.Round((h.GPU+gpu)*1e4) / 1e4, math.Round((h.CPU+cpu)*1e4) / 1e4}
}

func usageCommand(env *cli.Env) *cobra.Command {
	var (
		since, selector string
		format          cli.Format
	)
	cmd := &cobra.Command{
		Use:   "usage [QUEUE...]",
		Short: "Show the GPU-hours and CPU-hours of each queue, by day",
		Long: `Show the GPU-hours and CPU-hours that each queue's pods have held, by day. The
figures are for whole days in UTC, from the day in which --since falls, and go
back 62 days. They come from the status of Stencil's Queues alone.

A queue's figures include those of the queues now below it, and the total counts
them once. In CSV, a name that a spreadsheet would not take for text has an
apostrophe before it.`,
		Example: `  stencil get usage
  stencil get usage --since 30d -o csv`,
		ValidArgsFunction: complete.Names(env, snapshot.Queues[0]),
		RunE: func(cmd *cobra.Command, names []string) error {
			now := time.Now()
			start, err := parseSince(since, now)
			if err != nil {
				return cli.Usagef("--since: %w", err)
			}
			v, err := newView(env, names, selector)
			if err != nil {
				return err
			}
			conn, err := env.Cluster.Connect(cmd.Context())
			if err != nil {
				return err
			}
			query := snapshot.Query{Kinds: snapshot.Queues, Dispensable: snapshot.Queues[1:]}
			if v.objects, err = (snapshot.Reader{Connection: conn, Warnf: env.Warnf}).Read(cmd.Context(), query); err != nil {
				return err
			}
			report := reportUsage(v, start, now)
			if err := v.foundAll("queue"); err != nil {
				return err
			}
			return report.print(env, format)
		},
	}
	cmd.Flags().StringVar(&since, "since", "7d", "How far to look back: a `time` such as 7d, 36h or 2026-03-01")
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "Only queues whose labels match this `selector`")
	cli.AddOutputFlag(cmd, &format, cli.CSV, cli.JSON, cli.YAML)
	return cmd
}

// parseSince returns the start of the day in UTC that the text points to.
func parseSince(text string, now time.Time) (time.Time, error) {
	start, err := time.Parse(time.DateOnly, text)
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 32)
		start = now.UTC().AddDate(0, 0, -int(days))
	} else if err != nil {
		var span time.Duration
		span, err = time.ParseDuration(text)
		start = now.Add(-span)
	}
	switch {
	case err != nil:
		return start, fmt.Errorf("%q is neither a span such as 7d or 36h, nor a date such as 2026-03-01", text)
	case start.After(now):
		return start, errors.New("must not be in the future")
	default:
		return start.UTC().Truncate(day), nil
	}
}

func reportUsage(v *view, since, now time.Time) *usageReport {
	if first := now.UTC().Truncate(day).Add(-(v1alpha1.MaxUsageDays - 1) * day); since.Before(first) {
		v.warnf("a Queue keeps %d days of usage, so this starts on %s", v1alpha1.MaxUsageDays, first.Format(time.DateOnly))
		since = first
	}
	objects := queuetree.Queues{}
	for _, obj := range v.objects {
		objects.Add(obj)
	}
	r := &usageReport{Since: since, Until: now.UTC().Truncate(time.Second), Items: []queueUsage{}}
	var volcanos []string
	days := daysOf(objects, since, now)
	labels, counted := v.queueLabels(), sets.New[string]()
	for _, at := range inTreeOrder(objects, sets.New(v1alpha1.DefaultQueue)) {
		switch q := objects[at.name]; {
		case !v.wants(at.name, labels[at.name]):
		case q == nil:
			v.warnf("queue %s has no object to record its usage in; create a Queue of that name", at.name)
		case q.Volcano:
			volcanos = append(volcanos, at.name)
		default:
			item := usageOf(at.name, at.parent, days[at.name])
			if r.Items = append(r.Items, item); !counted.Has(at.parent) {
				r.Total = r.Total.plus(item.GPU, item.CPU)
			}
			counted.Insert(at.name)
		}
		if counted.Has(at.parent) {
			counted.Insert(at.name)
		}
	}
	if len(volcanos) > 0 {
		v.warnf("Volcano's Queues record no usage, so there is no row for %s", term.List(volcanos, 5))
	}
	return r
}

// daysOf returns the use of each queue by date, with that of the queues that are below it now.
func daysOf(objects queuetree.Queues, since, now time.Time) map[string]map[string]hours {
	days := map[string]map[string]hours{}
	for name := range objects {
		days[name] = map[string]hours{}
	}
	for name, q := range objects {
		meter, lineage := usage.Of(&q.Status), objects.Lineage(name)
		for _, d := range slices.DeleteFunc(meter.Days(now), func(d usage.Day) bool { return d.Start.Before(since) }) {
			date, used := d.Start.Format(time.DateOnly), hours{}.plus(d.GPUSeconds/time.Hour.Seconds(), d.CPUSeconds/time.Hour.Seconds())
			for _, in := range lineage.Queues {
				days[in.Name][date] = days[in.Name][date].plus(used.GPU, used.CPU)
			}
		}
	}
	return days
}

func usageOf(name, parent string, days map[string]hours) queueUsage {
	item := queueUsage{Name: name, Parent: parent, Days: []dailyUsage{}}
	for _, date := range slices.Sorted(maps.Keys(days)) {
		item.hours, item.Days = item.plus(days[date].GPU, days[date].CPU), append(item.Days, dailyUsage{date, days[date]})
	}
	return item
}
