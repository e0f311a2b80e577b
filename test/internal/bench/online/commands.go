package online

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// The figures of a command.
var (
	Seconds  = results.Metric{Name: "seconds", Label: "Time, s"}
	Lag      = results.Metric{Name: "lag_milliseconds", Label: "Last line after the last bind, ms"}
	KeptPace = results.Metric{Name: "pace", Label: "Lines a second, as a part of the binds a second"}
)

// timed runs a command to its end. Its output must hold a text that many times.
func timed(cmd *exec.Cmd, text string, times int) (results.Sample, error) {
	var stderr bytes.Buffer
	found := &counter{text: []byte(text)}
	cmd.Stdout, cmd.Stderr = found, &stderr
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	// What the kernel reports at the end would include the memory of this process.
	for peak := uint64(0); ; {
		select {
		case err := <-ended:
			if err != nil {
				return nil, fmt.Errorf("%s: %w: %.500s", cmd, err, &stderr)
			} else if found.times != times {
				return nil, fmt.Errorf("%s printed %q %d times instead of %d", cmd, text, found.times, times)
			}
			return results.Sample{Seconds.Name: time.Since(began).Seconds(), Memory.Name: float64(peak) / 1e6}, nil
		case <-time.After(10 * time.Millisecond):
			used, _ := usageOf(cmd.Process.Pid) // It may just have ended.
			peak = max(peak, used.peakBytes)
		}
	}
}

// counter counts a text in what is written to it.
type counter struct {
	text, tail []byte
	times      int
}

func (c *counter) Write(p []byte) (int, error) {
	c.tail = append(c.tail, p...)
	c.times += bytes.Count(c.tail, c.text)
	c.tail = c.tail[max(0, len(c.tail)-len(c.text)+1):]
	return len(p), nil
}

// Inquiry is a cluster at rest, which several commands read in turn.
type Inquiry struct {
	Spec synthetic.Spec
	// Unrouted gives its pods to the default scheduler.
	Unrouted bool

	lab     *lab
	objects int
}

// Why asks about a pod that is too large for every node.
func (q *Inquiry) Why(name string) bench.Contender {
	return q.contender(name, func(ctx context.Context) (results.Sample, error) {
		return timed(q.lab.StencilCommand(ctx, "why", "-n", synthetic.Namespace, "blocked-0000000"), "too little cpu", 1)
	})
}

// Audit judges every pod and its owner by the built-in rules, and with pack by the whole pack too.
func (q *Inquiry) Audit(name string, pack bool) bench.Contender {
	return q.contender(name, func(ctx context.Context) (results.Sample, error) {
		args := []string{"policies", "audit", "-n", synthetic.Namespace}
		if pack {
			flag, err := q.lab.wholePack()
			if err != nil {
				return nil, err
			}
			args = append(args, flag)
		}
		return timed(q.lab.StencilCommand(ctx, args...), results.Count(q.objects)+" objects in 1 namespace audited", 1)
	})
}

// Kubectl lists all pods as JSON.
func (q *Inquiry) Kubectl(name string) bench.Contender {
	return q.contender(name, func(ctx context.Context) (results.Sample, error) {
		return timed(q.lab.KubectlCommand(ctx, "get", "pods", "-A", "-o", "json"), `"kind": "Pod"`, q.Spec.Placed+q.Spec.Waiting+q.Spec.Pods)
	})
}

func (q *Inquiry) contender(name string, run func(context.Context) (results.Sample, error)) bench.Contender {
	return bench.Contender{Name: name, Run: func(ctx context.Context, _ bench.Profiles) (_ results.Sample, err error) {
		if q.lab == nil {
			if q.lab, err = newLab(ctx, false); err != nil {
				return nil, err
			}
			w := synthetic.Generate(q.Spec)
			pods := slices.Concat(w.Placed, w.Waiting, w.Pending)
			for i := 0; q.Unrouted && i < len(pods); i++ {
				pods[i].Spec.SchedulerName = v1.DefaultSchedulerName
			}
			q.objects = len(pods) + len(w.Owners)
			if err := q.lab.seed(ctx, w, w.Owners, pods); err != nil {
				return nil, err
			}
		}
		return q.lab.guard(ctx, func(ctx context.Context) (results.Sample, error) {
			if err := q.lab.settle(ctx); err != nil {
				return nil, err
			}
			return run(ctx)
		})
	}}
}

// Close stops the cluster.
func (q *Inquiry) Close() {
	if q.lab != nil {
		q.lab.close()
		q.lab = nil
	}
}

// Simulate runs "stencil simulate" on a file of nodes and ReplicaSets, which with eachPod also has every pod.
func Simulate(name string, spec synthetic.Spec, eachPod bool) bench.Contender {
	return bench.Contender{Name: name, Run: func(ctx context.Context, _ bench.Profiles) (results.Sample, error) {
		program, err := sandbox.StencilBinary()
		if err != nil {
			return nil, err
		}
		dir, err := os.MkdirTemp("", "stencil-bench-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		path := filepath.Join(dir, "cluster.json")
		if err := writeManifests(path, spec, eachPod); err != nil {
			return nil, err
		}
		return timed(sandbox.Command(ctx, program, "simulate", "-f", path), "Everything fits: "+results.Count(spec.Pods)+" pods", 1)
	}}
}

func writeManifests(path string, spec synthetic.Spec, eachPod bool) error {
	pods := spec.Pods
	if !eachPod {
		spec.Pods = min(pods, synthetic.DefaultTemplates)
	}
	w := synthetic.Generate(spec)
	objects := slices.Clone(w.Owners)
	for i, owner := range w.Owners {
		*owner.(*appsv1.ReplicaSet).Spec.Replicas = int32((pods + len(w.Owners) - 1 - i) / len(w.Owners))
	}
	for _, node := range w.Nodes {
		objects = append(objects, node)
	}
	for i := 0; eachPod && i < pods; i++ {
		w.Pending[i].Spec.Volumes, w.Pending[i].Spec.Containers[0].VolumeMounts = nil, nil // as in a snapshot
		objects = append(objects, w.Pending[i])
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(encodeAll(f, objects), f.Close())
}

func encodeAll(w io.Writer, objects []runtime.Object) error {
	buffered := bufio.NewWriter(w)
	for _, obj := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(obj)
		if err != nil {
			return err
		}
		obj.GetObjectKind().SetGroupVersionKind(kinds[0])
		if err := json.NewEncoder(buffered).Encode(obj); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// Events has "stencil events" print each placement while Stencil drains a backlog.
func Events(name string, spec synthetic.Spec) bench.Contender {
	return inFreshLab(name, false, func(ctx context.Context, l *lab, _ bench.Profiles) (results.Sample, error) {
		w := synthetic.Generate(spec)
		if err := l.seed(ctx, w, w.Owners, slices.Concat(w.Pending, []*v1.Pod{synthetic.Probe()})); err != nil {
			return nil, err
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		lastLine, err := l.followEvents(ctx, 1+len(w.Pending))
		if err != nil {
			return nil, err
		}
		return Stencil().run(ctx, l, w, "", func(ctx context.Context, s *session) (results.Sample, error) {
			if err := s.await(ctx, 1+len(w.Pending), 0); err != nil {
				return nil, err
			}
			printed, ok := <-lastLine
			if !ok {
				return nil, errors.New("stencil events ended before it had told of every pod")
			}
			pods, took := s.span()
			lag := max(0, printed.Sub(s.binds[0].Add(took)))
			return results.Sample{
				KeptPace.Name: took.Seconds() / (took + lag).Seconds(), Lag.Name: milliseconds(lag), Rate.Name: float64(pods) / took.Seconds(),
			}, nil
		})
	})
}

// followEvents returns once the command is watching. The channel gets the time of its last placement.
func (l *lab) followEvents(ctx context.Context, placements int) (<-chan time.Time, error) {
	cmd := l.StencilCommand(ctx, "events", "--type", "placed", "-o", "json")
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	lines, last := bufio.NewScanner(output), make(chan time.Time, 1)
	for lines.Scan() && !bytes.HasPrefix(lines.Bytes(), []byte("Watching")) {
		continue
	}
	go func() {
		defer func() { close(last); _ = cmd.Wait() }() // It is killed when ctx ends.
		for placements > 0 && lines.Scan() {
			if bytes.HasPrefix(lines.Bytes(), []byte("{")) {
				placements--
			}
		}
		if placements == 0 {
			last <- time.Now()
		}
	}()
	return last, nil
}
