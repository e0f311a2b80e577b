package kube

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

const kubeconfigFormat = `
apiVersion: v1
kind: Config
current-context: %q
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, insecure-skip-tls-verify: %t}}]
users: [{name: test, user: {token: secret}}]
`

func TestConnectNamesTheCause(t *testing.T) {
	answer := func(code int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) }
	}
	working := func(server string) string { return fmt.Sprintf(kubeconfigFormat, "test", server, true) }
	for name, tc := range map[string]struct {
		serve      http.HandlerFunc // nil: the server is down
		kubeconfig func(server string) string
		args       []string
		want       string
	}{
		"the kubeconfig is missing": {want: "kubeconfig FILE does not exist"},
		"the kubeconfig is empty": {
			kubeconfig: func(string) string { return "" },
			want:       "no cluster is configured in FILE: pass --kubeconfig",
		},
		"the kubeconfig is no YAML": {
			kubeconfig: func(string) string { return "a: [" },
			want:       "cannot use kubeconfig FILE: ",
		},
		"no context is current": {
			kubeconfig: func(server string) string { return fmt.Sprintf(kubeconfigFormat, "", server, true) },
			want:       "kubeconfig FILE has no current context that names a cluster: pass --context with one of test",
		},
		"the context is misspelt": {
			kubeconfig: working, args: []string{"--context=tset"},
			want: `kubeconfig FILE has no context "tset", only test`,
		},
		"the server is down": {kubeconfig: working, want: "cannot reach the cluster at URL: connection refused"},
		"the server never answers": {
			serve:      func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
			kubeconfig: working, args: []string{"--request-timeout=200ms"},
			want: "cannot reach the cluster at URL: no answer within 200ms",
		},
		"the certificate is another cluster's": {
			serve:      answer(http.StatusOK, ""),
			kubeconfig: func(server string) string { return fmt.Sprintf(kubeconfigFormat, "test", server, false) },
			want:       "cannot trust the cluster at URL: x509: ",
		},
		"the token has expired": {
			serve: answer(http.StatusUnauthorized, ""), kubeconfig: working,
			want: "the cluster at URL does not accept your credentials",
		},
		"the server is a web site": {
			serve: answer(http.StatusOK, "<html>"), kubeconfig: working,
			want: "cannot reach the cluster at URL: it does not answer like a Kubernetes API server",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KUBERNETES_SERVICE_HOST", "")
			server := httptest.NewUnstartedServer(tc.serve)
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			server.StartTLS()
			defer server.Close()
			if tc.serve == nil {
				server.Close()
			}
			file := filepath.Join(t.TempDir(), "kubeconfig")
			if tc.kubeconfig != nil {
				if err := os.WriteFile(file, []byte(tc.kubeconfig(server.URL)), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			flags, set := NewFlags(), pflag.NewFlagSet("", pflag.ContinueOnError)
			flags.AddTo(set)
			if err := set.Parse(append(tc.args, "--kubeconfig="+file)); err != nil {
				t.Fatal(err)
			}

			_, err := flags.Connect(t.Context())

			want := strings.NewReplacer("FILE", file, "URL", server.URL).Replace(tc.want)
			if err == nil || !strings.HasPrefix(err.Error(), want) {
				t.Errorf("got  %v\nwant %s...", err, want)
			}
		})
	}
}
