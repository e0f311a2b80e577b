package online

import (
	"bufio"
	"context"
	"errors"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// The figures of reading a file.
var (
	FileSize  = results.Metric{Name: "file_mebibytes", Label: "File, MiB"}
	TimesFile = results.Metric{Name: "memory_per_file_size", Label: "Peak memory, times the file's size"}
)

// Dump is a cluster as "kubectl get -o yaml" prints it, which several commands read in turn.
type Dump struct {
	Spec synthetic.Spec

	path  string
	items int
}

// Simulate places the pods that wait in it.
func (d *Dump) Simulate(name string) bench.Contender {
	return d.contender(name, func(ctx context.Context) (results.Sample, error) {
		program, err := sandbox.StencilBinary()
		if err != nil {
			return nil, err
		}
		return timed(sandbox.Command(ctx, program, "simulate", "-f", d.path), "Everything fits: "+results.Count(d.Spec.Pods)+" pods", 1)
	})
}

// Kubectl only reads it, and prints each item's name.
func (d *Dump) Kubectl(name string) bench.Contender {
	return d.contender(name, func(ctx context.Context) (results.Sample, error) {
		program, err := os.Executable()
		if err != nil {
			return nil, err
		}
		return timed(sandbox.Command(ctx, program, "kubectl", "label", "--local", "-f", d.path, "read=true", "-o", "name"), "\n", d.items)
	})
}

func (d *Dump) contender(name string, run func(context.Context) (results.Sample, error)) bench.Contender {
	return bench.Contender{Name: name, Run: func(ctx context.Context, _ bench.Profiles) (results.Sample, error) {
		if d.path == "" {
			if err := d.write(); err != nil {
				d.Remove()
				return nil, err
			}
		}
		file, err := os.Stat(d.path)
		if err != nil {
			return nil, err
		}
		sample, err := run(ctx)
		if err == nil {
			sample.Set(FileSize, float64(file.Size())/(1<<20))
			sample.Set(TimesFile, sample[Memory.Name]*1e6/float64(file.Size()))
		}
		return sample, err
	}}
}

func (d *Dump) write() (err error) {
	f, err := os.CreateTemp("", "stencil-bench-*.yaml")
	if err != nil {
		return err
	}
	objects := objectsOf(synthetic.Generate(d.Spec))
	d.path, d.items = f.Name(), len(objects)
	w := bufio.NewWriter(f) // It keeps an error for Flush.
	defer func() { err = errors.Join(err, w.Flush(), f.Close()) }()
	_, _ = w.WriteString("apiVersion: v1\nitems:\n")
	for _, object := range objects {
		object = synthetic.Furnished(object)
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		if err != nil {
			return err
		}
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
		object.(metav1.Object).SetManagedFields(nil) // kubectl hides them.
		item, err := yaml.Marshal([]runtime.Object{object})
		if err != nil {
			return err
		}
		_, _ = w.Write(item)
	}
	_, _ = w.WriteString("kind: List\nmetadata:\n  resourceVersion: \"\"\n")
	return nil
}

// Remove deletes the file.
func (d *Dump) Remove() {
	_ = os.Remove(d.path) // It is a temporary one.
	d.path = ""
}
