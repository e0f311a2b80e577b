package get

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// forecaster asks each instance about its own pods, since each has its own nodes and reservations.
type forecaster struct {
	reader snapshot.Reader
	// config is the file that the user has named, if any.
	config    string
	instances []string
	aliases   map[string][]string
}

func (f forecaster) starts(ctx context.Context, pods []*v1.Pod) (map[types.UID]*model.Start, error) {
	now := time.Now()
	objects, err := f.reader.Read(ctx, snapshot.Query{Kinds: snapshot.ForScheduling, Dispensable: []snapshot.Kind{snapshot.Reservations}})
	if _, lacksRights := errors.AsType[snapshot.RightsError](err); lacksRights {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	starts := map[types.UID]*model.Start{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(f.instances))) {
		s := model.Scheduler{Name: name, Now: now}
		if s.Config, err = f.reader.Config(ctx, f.config, name); err != nil {
			return nil, err
		}
		s.Config.Scheduler.Aliases = append(s.Config.Scheduler.Aliases, f.aliases[name]...)
		own := slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool { return !s.Answers(pod) })
		if len(own) == 0 {
			continue
		}
		found, err := s.Starts(ctx, objects, own)
		if err != nil {
			return nil, err
		}
		maps.Copy(starts, found)
	}
	return starts, nil
}

// startCells says about when a gang of a namespace starts, when at the latest, and what it waits for.
func startCells(s *model.Start, namespace string) []string {
	if s == nil {
		return []string{none, none, none}
	}
	about, latest, awaited := "no end in sight", "unknown", none
	switch {
	case !s.About.IsZero():
		about = "in about " + term.Span(s.About.Sub(s.AsOf))
	case s.Unfinished:
		about = "not worked out"
	}
	if !s.AtTheLatest.IsZero() {
		if latest = "in " + term.Span(s.AtTheLatest.Sub(s.AsOf)); !s.Firm {
			latest += " (not firm)"
		}
	}
	if len(s.WaitsFor) > 0 {
		last := s.WaitsFor[0]
		if awaited = last.Short(); last.Namespace != namespace {
			awaited += " in " + last.Namespace
		}
		if more := len(s.WaitsFor) - 1; more > 0 {
			awaited += " and " + term.Number(more) + " more"
		}
	}
	return []string{about, latest, awaited}
}
