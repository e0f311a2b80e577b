package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"
)

// startServiceProxy stands in for a cluster's network, and returns the arguments
// that have the API server call every Service through it.
func (c *Cluster) startServiceProxy(ctx context.Context) ([]string, error) {
	if !c.opts.ProxyServices {
		// Cluster IPs are made up. This way a webhook behind a Service fails for
		// lack of endpoints, and nothing is sent to whoever has that address.
		return []string{"--enable-aggregator-routing=true"}, nil
	}
	// An abstract socket, since a path in the state directory may be too long for one.
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", "@stencil-sandbox-"+rand.Text())
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: http.HandlerFunc(c.tunnel), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	c.mu.Lock()
	c.held = append(c.held, server)
	c.mu.Unlock()
	path, err := c.writeState("egress.yaml", fmt.Appendf(nil, `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: "%s"}}}
`, listener.Addr()))
	return []string{"--egress-selector-config-file=" + path}, err
}

// RouteServicesTo names the one backend of all Services, with Options.ProxyServices.
func (c *Cluster) RouteServicesTo(backend netip.AddrPort) { c.backend.Store(&backend) }

func (c *Cluster) tunnel(w http.ResponseWriter, r *http.Request) {
	backend := c.backend.Load()
	if backend == nil {
		http.Error(w, "no backend yet", http.StatusServiceUnavailable)
		return
	}
	to, err := new(net.Dialer).DialContext(r.Context(), "tcp", backend.String())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer to.Close()
	from, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer from.Close()
	_, _ = io.WriteString(from, "HTTP/1.1 200 OK\r\n\r\n") // A broken connection ends the copies too.
	go func() {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}()
	_, _ = io.Copy(from, to)
}
