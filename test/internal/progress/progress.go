// Package progress follows the pods of a namespace as they are created and
// placed, and shows that on a terminal.
package progress

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// patience is how long a count may stand still before a wait gives up.
const patience = 2 * time.Minute

// Counts says how far the pods have come. Deleted pods still count.
type Counts struct {
	Created, Bound, Waiting int
	// LastBind is when the latest binding was seen.
	LastBind time.Time
}

// Created selects the pods that exist, for Tracker.Wait.
func Created(c Counts) int { return c.Created }

// Bound selects the pods that have a node, for Tracker.Wait.
func Bound(c Counts) int { return c.Bound }

// Decided selects the pods that are bound or marked as waiting, for Tracker.Wait.
func Decided(c Counts) int { return c.Bound + c.Waiting }

// Tracker keeps the Counts of one namespace.
type Tracker struct {
	crashed <-chan error

	mu     sync.Mutex
	counts Counts
}

// Track watches the namespace until ctx ends.
func Track(ctx context.Context, c *sandbox.Cluster, namespace string) *Tracker {
	t := &Tracker{crashed: c.Crashed()}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.Client.CoreV1().RESTClient(), "pods", namespace, fields.Everything()),
		ObjectType:    &v1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(pod any) { t.observe(nil, pod.(*v1.Pod)) },
			UpdateFunc: func(old, pod any) { t.observe(old.(*v1.Pod), pod.(*v1.Pod)) },
		},
	})
	// The informer mends a broken watch by itself; its notes would only tear the bar.
	go informer.RunWithContext(klog.NewContext(ctx, klog.Logger{}))
	return t
}

func (t *Tracker) observe(old, pod *v1.Pod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case old == nil:
		t.counts.Created++
	case old.Spec.NodeName != "":
		return
	case sandbox.Waiting(old):
		t.counts.Waiting--
	}
	if pod.Spec.NodeName != "" {
		t.counts.Bound++
		t.counts.LastBind = time.Now()
	} else if sandbox.Waiting(pod) {
		t.counts.Waiting++
	}
}

// Counts returns the counts so far.
func (t *Tracker) Counts() Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts
}

// Wait shows the selected count until it reaches total. It fails when the count
// stands still, or when one of the cluster's processes crashes.
func (t *Tracker) Wait(ctx context.Context, out io.Writer, label string, count func(Counts) int, total int) error {
	show := newDisplay(out, label, total)
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for n, moved := -1, time.Now(); n < total; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case err := <-t.crashed:
			return err
		case <-ticker.C:
		}
		if latest := min(count(t.Counts()), total); latest != n {
			n, moved = latest, time.Now()
			show(n)
		} else if time.Since(moved) > patience {
			return fmt.Errorf("%s: stuck at %d of %d pods for %v", label, n, total, patience)
		}
	}
	return nil
}

// Println prints a line while a Wait may be drawing its bar, which moves below it.
func Println(out io.Writer, line string) {
	if isTerminal(out) {
		line = "\r\x1b[K" + line
	}
	fmt.Fprintln(out, line)
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// newDisplay draws a bar on a terminal, and elsewhere prints a line for each quarter.
func newDisplay(out io.Writer, label string, total int) func(n int) {
	if isTerminal(out) {
		bar := progressbar.NewOptions(total, progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(label),
			progressbar.OptionSetWidth(30), progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(false),
			progressbar.OptionOnCompletion(func() { fmt.Fprintln(out) }))
		return func(n int) { _ = bar.Set(n) } // A bar that cannot be drawn stops nothing.
	}
	shown := 0
	return func(n int) {
		if quarter := 4 * n / max(total, 1); quarter > shown {
			shown = quarter
			fmt.Fprintf(out, "%s: %d of %d pods\n", label, n, total)
		}
	}
}
