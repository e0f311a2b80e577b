package chaos

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

// proxy stands between the replicas and the sandbox's API server. Until it is
// told otherwise it passes everything on, under the caller's own token.
type proxy struct {
	upstream *httputil.ReverseProxy

	mu      sync.Mutex
	handle  func(*call)
	watches map[*call]context.CancelCauseFunc
	stall   *stall
}

// stall keeps events from some watches until over is closed.
type stall struct {
	of   func(*call) bool
	over chan struct{}
}

var quiet = log.New(io.Discard, "", 0)

func newProxy(t *testing.T, sb *harness.Sandbox) *proxy {
	target, err := url.Parse(sb.Config().Host)
	must(t, err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(sb.Config()))
	must(t, err)
	return &proxy{
		handle:  (*call).forward,
		watches: map[*call]context.CancelCauseFunc{},
		upstream: &httputil.ReverseProxy{
			Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
			Transport: transport,
			ErrorLog:  quiet,
			// A server that is down gives no answer at all.
			ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		},
	}
}

// listen opens a port for one replica, so that each call has a known sender.
func (p *proxy) listen(from *replica) *httptest.Server {
	parser := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, err := parser.NewRequestInfo(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		p.mu.Lock()
		handle := p.handle
		p.mu.Unlock()
		handle(&call{RequestInfo: info, from: from, proxy: p, w: w, r: r})
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.StartTLS()
	return server
}

// intercept gives the calls that match to handle, in place of any earlier one.
func (p *proxy) intercept(match func(*call) bool, handle func(*call)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handle = func(c *call) {
		if match(c) {
			handle(c)
		} else {
			c.forward()
		}
	}
}

// stallWatches makes the watches that match fall behind.
func (p *proxy) stallWatches(match func(*call) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stall = &stall{match, make(chan struct{})}
}

// endWatches ends every open watch, and counts them. With the cause io.EOF it looks
// like the server's own timeout, and with any other like a broken connection.
func (p *proxy) endWatches(cause func() error) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, end := range p.watches {
		end(cause())
	}
	return len(p.watches)
}

func (p *proxy) resumeWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stall != nil {
		close(p.stall.over)
		p.stall = nil
	}
}

// heal ends all meddling.
func (p *proxy) heal() {
	p.intercept(func(*call) bool { return false }, nil)
	p.resumeWatches()
}

// call is one request of a replica.
type call struct {
	*request.RequestInfo
	from *replica

	proxy *proxy
	w     http.ResponseWriter
	r     *http.Request
}

// key is the same for a call and its retries.
func (c *call) key() string { return c.r.Host + c.Path }

func (c *call) forward() {
	if c.Verb == "watch" {
		c.forwardWatch()
	} else {
		c.forwardTo(c.w)
	}
}

// forwardTo sees a request through though its sender gives up, as a server may.
func (c *call) forwardTo(w http.ResponseWriter) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.r.Context()), harness.Timeout)
	defer cancel()
	c.proxy.upstream.ServeHTTP(w, c.r.WithContext(ctx))
}

// forwardUnheard has the API server carry the call out, and keeps the answer from its sender.
func (c *call) forwardUnheard() { c.forwardTo(httptest.NewRecorder()) }

// hangUp leaves the sender without an answer.
func (*call) hangUp() { panic(http.ErrAbortHandler) }

func (c *call) fail(err *apierrors.StatusError) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(c.w).Encode(status) // The sender may have gone.
}

func (c *call) forwardWatch() {
	p := c.proxy
	ctx, end := context.WithCancelCause(c.r.Context())
	defer end(nil)
	p.mu.Lock()
	p.watches[c] = end
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, c)
		if context.Cause(ctx) == io.EOF { //nolint:errorlint // It is the very value that endWatches was given.
			_ = recover() // ReverseProxy resets the stream by a panic.
		}
	}()
	p.upstream.ServeHTTP(stallable{c.w, c, ctx.Done()}, c.r.WithContext(ctx))
}

// stallable is the body of a watch.
type stallable struct {
	http.ResponseWriter
	call  *call
	ended <-chan struct{}
}

func (s stallable) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s stallable) Write(events []byte) (int, error) {
	p := s.call.proxy
	p.mu.Lock()
	stall := p.stall
	p.mu.Unlock()
	if stall != nil && stall.of(s.call) {
		select {
		case <-stall.over:
		case <-s.ended:
		}
	}
	select {
	case <-s.ended:
		return 0, io.ErrClosedPipe
	default:
		return s.ResponseWriter.Write(events)
	}
}
