package online

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// usage is what a process has used since it started.
type usage struct {
	cpu time.Duration
	// peakBytes is its largest resident size, less the pages of its program file.
	peakBytes uint64
}

func usageOf(pid int) (usage, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, err
	}
	status, err := process.NewStatus()
	if err != nil {
		return usage{}, err
	}
	cpu, err := cpuOf(pid)
	return usage{cpu: cpu, peakBytes: status.VmHWM - status.RssFile}, err
}

// cpuOf reads a process's CPU clock. /proc has the same time, but in steps of 10 ms.
func cpuOf(pid int) (time.Duration, error) {
	var used unix.Timespec
	clock := int32(^pid<<3 | 2) // What clock_getcpuclockid(3) gives on Linux.
	if err := unix.ClockGettime(clock, &used); err != nil {
		return 0, fmt.Errorf("reading the CPU time of process %d: %w", pid, err)
	}
	return time.Duration(used.Nano()), nil
}

// programBytes is the memory that the packages of this program take as they are
// initialised, and the room that the garbage collector allows itself for them.
// kube-scheduler runs from the same program, with the API server and more linked
// in, and is not to be charged for that.
var programBytes = sync.OnceValue(func() uint64 {
	used, _ := usageOf(os.Getpid()) // Where there is no /proc, newLab says so.
	runtime.GC()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	return used.peakBytes + heap.HeapAlloc
})

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

// writesSent is the number of requests other than reads that the process's
// Kubernetes client has had an answer to, unless the answer was to slow down.
func writesSent(metrics sandbox.Metrics) float64 {
	const requests = "rest_client_requests_total"
	var writes float64
	for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
		writes += metrics.Sum(requests, "method", method) - metrics.Sum(requests, "method", method, "code", "429")
	}
	return writes
}

// awaitWrites returns a scheduler's metrics once they count a write for each
// bound pod. The watch can show a bind before the scheduler has had the answer.
func awaitWrites(ctx context.Context, scrape func(context.Context) (sandbox.Metrics, error), bound float64, timeout time.Duration) (metrics sandbox.Metrics, err error) {
	deadline := time.Now().Add(timeout)
	err = until(ctx, func(ctx context.Context) (_ bool, err error) {
		metrics, err = scrape(ctx)
		writes := writesSent(metrics)
		if err == nil && writes < bound && time.Now().After(deadline) {
			err = fmt.Errorf("it counts %.0f writes for %.0f bound pods", writes, bound)
		}
		return writes >= bound, err
	})
	return metrics, err
}

// writesServed is the number of writes that the API server has served to anyone,
// apart from those to Leases.
func (l *lab) writesServed(ctx context.Context) (float64, error) {
	const requests = "apiserver_request_total"
	metrics, err := l.Process(sandbox.APIServerName).Metrics(ctx)
	var writes float64
	for _, verb := range []string{"POST", "PUT", "PATCH", "APPLY", "DELETE"} {
		writes += metrics.Sum(requests, "verb", verb) - metrics.Sum(requests, "verb", verb, "resource", "leases")
	}
	return writes, err
}

var inFlightSeries = regexp.MustCompile(`^apiserver_current_inflight_requests\{.*\} (\d+)`)

// peakInFlight follows the API server's gauge of requests in flight, which holds
// the peak of the last second, until ctx ends. A scrape costs the server about as
// much as 50 binds, so it looks only now and then, and parses no other series.
func (l *lab) peakInFlight(ctx context.Context) (peak int, err error) {
	for {
		select {
		case <-ctx.Done():
			return peak, nil
		case <-time.After(2 * time.Second):
		}
		// A scrape under way is finished: the client would log one that is cut short.
		text, err := l.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept-Encoding", "identity").
			Timeout(stallTimeout).DoRaw(context.WithoutCancel(ctx))
		if err != nil {
			return 0, fmt.Errorf("scraping the API server: %w", err)
		}
		requests := 0
		for line := range bytes.Lines(text) {
			if match := inFlightSeries.FindSubmatch(line); match != nil {
				n, _ := strconv.Atoi(string(match[1])) // The pattern allows only digits.
				requests += n
			}
		}
		peak = max(peak, requests)
	}
}
