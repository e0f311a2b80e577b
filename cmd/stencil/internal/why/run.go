package why

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/election"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// maxSubjects bounds the workloads that a selector has explained.
const maxSubjects = 100

// subject is a pod or workload that gets an answer.
type subject struct {
	podowner.Ref
	// object is nil unless the user has named it.
	object client.Object
	pods   []*v1.Pod
}

func (o *options) run(ctx context.Context, env *cli.Env, named string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := env.Cluster.Connect(ctx)
	if err != nil {
		return err
	}
	reader := snapshot.Reader{Connection: conn, Warnf: env.Warnf}
	var (
		namespace string
		target    client.Object
	)
	if !o.allNamespaces {
		namespace, err = env.Cluster.Namespace()
	}
	if named != "" && err == nil {
		target, err = findTarget(ctx, reader, namespace, named)
	}
	if err != nil {
		return err
	}
	q, err := o.open(ctx, env, reader, namespace)
	if err != nil {
		return err
	}
	subjects := o.subjects(q, snapshot.All[*v1.Pod](q.objects), namespace, target)
	if len(subjects) > maxSubjects {
		env.Warnf("explaining only the first %d of %s workloads", maxSubjects, term.Number(len(subjects)))
		subjects = subjects[:maxSubjects]
	}
	answers, err := q.answers(ctx, subjects)
	if err != nil {
		return err
	}
	if err := o.print(env, answers, q.readAt); err != nil || !q.incomplete {
		return err
	}
	return fmt.Errorf("the nodes cannot be judged: %w", q.unreadable)
}

// open reads the cluster. For a user who may not, it reads the pods of the
// namespace, which still tell of routing and gates.
func (o *options) open(ctx context.Context, env *cli.Env, reader snapshot.Reader, namespace string) (*inquiry, error) {
	progress := term.NewProgress(env.ErrOut, "Reading the cluster", -1)
	defer progress.End()
	q := &inquiry{program: env.Program, scheduler: o.scheduler, wide: o.format == cli.Wide, trials: map[string]*trial{}}
	q.readAt = time.Now() // Before the read, so that a slow one makes no lock look old.
	var err error
	q.objects, err = reader.Read(ctx, snapshot.Query{Kinds: snapshot.ForScheduling, Dispensable: []snapshot.Kind{snapshot.Reservations}})
	if _, lacksRights := errors.AsType[snapshot.RightsError](err); lacksRights {
		q.unreadable = err
		q.objects, err = reader.Read(ctx, snapshot.Query{Kinds: []snapshot.Kind{snapshot.Pods}, Optional: []snapshot.Kind{snapshot.Namespaces}, Namespace: namespace})
	}
	if err != nil {
		return nil, err
	}
	q.configOf = func(name string) (model.Scheduler, error) {
		config, err := reader.Config(ctx, o.config, name)
		return model.Scheduler{Name: name, Config: config, Now: q.readAt}, err
	}
	// Without the right to read these, nothing is said of them.
	q.policiesOff = func() bool {
		settings, err := reader.Admission(ctx)
		return settings == nil && err == nil
	}
	schedulers, err := election.ListSchedulers(ctx, reader.Client.CoordinationV1())
	q.running, q.aliases, q.knowsRunning = schedulers.Running(time.Now()), schedulers.Aliases(), err == nil
	return q, nil
}

func (o *options) subjects(q *inquiry, pods []*v1.Pod, namespace string, target client.Object) []subject {
	owners := podowner.NewIndex(q.objects)
	if target != nil {
		return []subject{{podowner.Named(target), target, slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return !belongs(pod, target, owners) })}}
	}
	selector, _ := labels.Parse(o.selector) // It has been checked.
	byWorkload := map[podowner.Ref][]*v1.Pod{}
	for _, pod := range pods {
		if (o.allNamespaces || pod.Namespace == namespace) && selector.Matches(labels.Set(pod.Labels)) {
			ref := owners.Of(pod)
			byWorkload[ref] = append(byWorkload[ref], pod)
		}
	}
	var subjects []subject
	for _, ref := range slices.SortedFunc(maps.Keys(byWorkload), podowner.Ref.Compare) {
		if o.selector != "" || slices.ContainsFunc(byWorkload[ref], model.Waits) || len(q.bypassed(byWorkload[ref])) > 0 {
			subjects = append(subjects, subject{Ref: ref, pods: byWorkload[ref]})
		}
	}
	return subjects
}
