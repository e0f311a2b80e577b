package online

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"

	"k8s.io/client-go/rest"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
)

// profiler takes profiles from a pprof server. A nil one does nothing.
type profiler struct {
	url      string
	client   *http.Client
	profiles bench.Profiles

	stopping chan struct{}
	done     chan error
}

// serverProfiler returns the API server's profiler.
func (l *lab) serverProfiler(profiles bench.Profiles) (server *profiler, err error) {
	if profiles != "" {
		server = &profiler{url: l.Config().Host, profiles: profiles}
		server.client, err = rest.HTTPClientFor(l.Config())
	}
	return server, err
}

// start takes CPU profiles, one after the other, until finish is called: the
// server wants a profile's length beforehand, and a run's is not known.
func (p *profiler) start(ctx context.Context) {
	if p == nil {
		return
	}
	p.stopping, p.done = make(chan struct{}), make(chan error, 1)
	go func() { p.done <- p.followCPU(ctx) }()
}

func (p *profiler) followCPU(ctx context.Context) error {
	for part := 1; ; part++ {
		if err := p.save(ctx, "profile?seconds=2", p.profiles.CPU(part)); err != nil {
			return err
		}
		select {
		case <-p.stopping:
			return nil
		default:
		}
	}
}

// finish ends the CPU profile and takes a heap profile.
func (p *profiler) finish(ctx context.Context) error {
	if p == nil {
		return nil
	}
	close(p.stopping)
	if err := <-p.done; err != nil {
		return err
	}
	return p.save(ctx, "heap?gc=1", p.profiles.Heap())
}

func (p *profiler) save(ctx context.Context, what, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url+"/debug/pprof/"+what, nil)
	if err != nil {
		return err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s: %s", request.URL, response.Status, data)
	}
	return os.WriteFile(path, data, 0o644)
}
