package gpus

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// podWatch stands between Stencil and the sandbox's API server. From cut until
// mended is set, Stencil can neither list nor watch pods.
type podWatch struct {
	kubeconfig      string
	cut             context.CancelFunc
	mended, refused atomic.Bool
}

func (t *team) newPodWatch() *podWatch {
	target, err := url.Parse(t.sb.Config().Host)
	t.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval, proxy.ErrorLog = -1, log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(t.sb.Config()))
	t.must(err)

	whole, cut := context.WithCancel(context.Background())
	w := &podWatch{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), cut: cut}
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/v1/pods" && !w.mended.Load() {
			if whole.Err() != nil {
				w.refused.Store(true)
				http.Error(out, "the watch is broken", http.StatusServiceUnavailable)
				return
			}
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(whole, cancel)()
			r = r.WithContext(ctx)
		}
		proxy.ServeHTTP(out, r)
	}))
	t.Cleanup(server.Close)

	path, err := t.sb.ServiceAccountKubeconfig(t.Context(), v1alpha1.SystemNamespace, "stencil")
	t.must(err)
	config, err := clientcmd.LoadFromFile(path)
	t.must(err)
	for name := range config.Clusters {
		config.Clusters[name] = &clientcmdapi.Cluster{
			Server:                   server.URL,
			CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		}
	}
	t.must(clientcmd.WriteToFile(*config, w.kubeconfig))
	return w
}

func TestCardsAreFreedByADeletionThatTheWatchMissed(tt *testing.T) {
	t := newTeam(tt)
	t.addNode("a", 8)
	t.addNode("b", 8)
	watch := t.newPodWatch()
	t.stencil = t.sb.RunStencil(t, sandbox.StencilOptions{Config: patient, Kubeconfig: watch.kubeconfig})
	t.pod("renamed", "a", asks("gpu: 8"))
	t.pod("namesake", "b", asks("gpu: 8"))
	t.sb.WaitForPods(t, t.namespace, "", 2, started)

	watch.cut()
	harness.Eventually(t, "Stencil has lost its watch", func(context.Context) error {
		if !watch.refused.Load() {
			return errors.New("it has not asked for another")
		}
		return nil
	})
	t.delete("renamed")
	t.delete("namesake")
	t.pod("replacement", "a", asks("gpu: 8"))
	t.pod("namesake", "b", asks("gpu: 8, gpumem: 8000"))
	watch.mended.Store(true)

	// What is left is used to the last MiB, as after a fresh start.
	pods := t.sb.WaitForPods(t, t.namespace, "", 2, started)
	t.job("rest", 9, 0, asks("gpumem: 8000"))
	t.await("rest", 1, harness.Waiting)
	t.wantFull(16, append(pods, t.await("rest", 8, started)...)...)
}
