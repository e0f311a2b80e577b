package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"k8s.io/client-go/rest"
)

const (
	pollInterval = 100 * time.Millisecond
	// pollTimeout is ample even for a machine that is busy compiling.
	pollTimeout = 5 * time.Minute

	handshakeRetries = 10
)

// poll calls check until it succeeds. On giving up it returns check's last error.
func poll(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(pollInterval):
		}
	}
}

// endpoint is an HTTP server of a process, with the credentials to call it.
type endpoint struct {
	url    string
	config *rest.Config
}

func (e endpoint) ready(ctx context.Context) error {
	_, err := e.get(ctx, "/readyz")
	return err
}

func (e endpoint) get(ctx context.Context, path string) ([]byte, error) {
	client, err := rest.HTTPClientFor(e.config) // client-go caches the transport.
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	// client-go allows a handshake 10 seconds, which a starved process can overrun.
	for retries := 0; os.IsTimeout(err) && ctx.Err() == nil && retries < handshakeRetries; retries++ {
		response, err = client.Do(request)
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", request.URL, response.Status, bytes.TrimSpace(body))
	}
	return body, err
}
