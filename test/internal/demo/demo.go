// Package demo is a new user's first run: on a sandbox, it types an operator's
// three commands, applies the example workloads and sums up what Stencil did.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/deploy/examples"
	"github.com/stencil-scheduler/stencil/test/internal/progress"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const (
	namespace = "team-a"
	nodes     = 150
)

type demo struct {
	cluster *sandbox.Cluster
	out     io.Writer
}

// Run runs the demo on a new cluster in dir.
func Run(ctx context.Context, out io.Writer, dir string) error {
	fmt.Fprintf(out, "Starting a real Kubernetes control plane, Stencil and %d simulated nodes...\n", nodes)
	c, err := sandbox.Start(ctx, sandbox.Options{Dir: dir, Nodes: nodes, SkipPolicies: true})
	if err != nil {
		return err
	}
	defer c.Stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d := demo{cluster: c, out: out}
	if err := d.enable(ctx); err != nil {
		return err
	}
	pods, took, err := d.place(ctx)
	if err != nil {
		return err
	}
	// Taken first, so that it tells of the ordinary pods: a GPU pod has the node lock to write too.
	summary, err := d.summarize(ctx, pods, took)
	if err != nil {
		return err
	}
	if err := d.shareGPUs(ctx); err != nil {
		return err
	}
	_, err = fmt.Fprint(out, summary)
	return err
}

// shareGPUs adds nodes with shared GPUs and pods that want slices of them.
func (d demo) shareGPUs(ctx context.Context) error {
	tracker := progress.Track(ctx, d.cluster, namespace)
	if err := d.apply(ctx, "gpus/"); err != nil {
		return err
	}
	pods, err := d.wantedPods(ctx)
	if err != nil {
		return err
	}
	if err := tracker.Wait(ctx, io.Discard, "Placing", progress.Bound, pods); err != nil {
		return err
	}
	return d.stencil(ctx, "get", "gpus")
}

func (d demo) enable(ctx context.Context) error {
	if err := d.cluster.AddNamespace(ctx, namespace, nil); err != nil {
		return err
	}
	if err := d.stencil(ctx, "policies", "enable"); err != nil {
		return err
	}
	return d.stencil(ctx, "namespace", "enable", namespace)
}

// stencil runs a command as if the user had typed it.
func (d demo) stencil(ctx context.Context, args ...string) error {
	typed := "stencil " + strings.Join(args, " ")
	fmt.Fprintf(d.out, "\n$ %s\n", typed)
	cmd := d.cluster.StencilCommand(ctx, args...)
	cmd.Stdout, cmd.Stderr = d.out, d.out
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", typed, err)
	}
	return nil
}

// place applies the examples and waits until their pods are bound.
func (d demo) place(ctx context.Context) (pods int, took time.Duration, err error) {
	tracker := progress.Track(ctx, d.cluster, namespace)
	stopEvents, err := d.streamEvents(ctx)
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = cmp.Or(err, stopEvents()) }()
	began := time.Now()
	if err := d.apply(ctx, ""); err != nil {
		return 0, 0, err
	}
	if pods, err = d.wantedPods(ctx); err != nil {
		return 0, 0, err
	}
	fmt.Fprintln(d.out)
	if err := tracker.Wait(ctx, d.out, "Placing", progress.Bound, pods); err != nil {
		return 0, 0, err
	}
	return pods, tracker.Counts().LastBind.Sub(began), nil
}

// apply takes a folder of the examples. It uses the embedded files, so that the demo runs from any directory.
func (d demo) apply(ctx context.Context, folder string) error {
	names, err := fs.Glob(examples.Files, folder+"*.yaml")
	if err != nil {
		return err
	}
	var manifests []string
	for _, name := range names {
		manifest, err := examples.Files.ReadFile(name)
		if err != nil {
			return err
		}
		manifests = append(manifests, string(manifest))
	}
	fmt.Fprintf(d.out, "\n$ kubectl apply -n %s -f deploy/examples/%s\n", namespace, folder)
	cmd := d.cluster.KubectlCommand(ctx, "apply", "-n", namespace, "-f", "-")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(strings.Join(manifests, "\n---\n")), d.out, d.out
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("kubectl apply: %w", err)
	}
	return nil
}

func (d demo) wantedPods(ctx context.Context) (int, error) {
	deployments, err := d.cluster.Client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	jobs, err := d.cluster.Client.BatchV1().Jobs(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	var pods int32
	for _, deployment := range deployments.Items {
		pods += ptr.Deref(deployment.Spec.Replicas, 1)
	}
	for _, job := range jobs.Items {
		pods += ptr.Deref(job.Spec.Parallelism, 1)
	}
	return int(pods), nil
}
