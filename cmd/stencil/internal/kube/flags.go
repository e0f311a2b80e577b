// Package kube connects to the cluster that kubectl would use. When it
// cannot, it says so within seconds, in one sentence that names the cause.
package kube

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Flags are kubectl's connection flags: --kubeconfig, --context, -n and so on.
type Flags struct {
	kubectl *genericclioptions.ConfigFlags
	// Warnings receives the API server's warnings.
	Warnings rest.WarningHandler
	// UserAgent names this program to the API server.
	UserAgent string
}

// NewFlags returns the flags at their defaults.
func NewFlags() *Flags {
	kubectl := genericclioptions.NewConfigFlags(true)
	kubectl.CacheDir = nil // nothing is cached on disk
	return &Flags{kubectl: kubectl}
}

// AddTo adds the flags to a command's set.
func (f *Flags) AddTo(set *pflag.FlagSet) { f.kubectl.AddFlags(set) }

// Namespace returns the value of -n, else the current context's namespace,
// else "default". It needs no cluster.
func (f *Flags) Namespace() (string, error) {
	namespace, _, err := f.kubectl.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return "", f.explainKubeconfig(err)
	}
	return namespace, nil
}

// Contexts returns the names of the kubeconfig's contexts, if it can be read.
func (f *Flags) Contexts() []string {
	raw, err := f.kubectl.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(raw.Contexts))
}

func (f *Flags) restConfig() (*rest.Config, error) {
	config, err := f.kubectl.ToRESTConfig()
	if err != nil {
		return nil, f.explainKubeconfig(err)
	}
	// With nothing configured kubectl tries localhost:8080, and the error that
	// follows hides the cause.
	if config.Host == clientcmd.ClusterDefaults.Server && !f.namesServer(config.Host) {
		return nil, f.explainNoCluster()
	}
	config.UserAgent = f.UserAgent
	config.WarningHandler = f.Warnings
	config.QPS = -1 // the API server's own flow control sets the pace
	return config, nil
}

func (f *Flags) namesServer(server string) bool {
	raw, _ := f.kubectl.ToRawKubeConfigLoader().RawConfig() // read once already
	name := *f.kubectl.Context
	if name == "" {
		name = raw.CurrentContext
	}
	cluster := *f.kubectl.ClusterName
	if context := raw.Contexts[name]; cluster == "" && context != nil {
		cluster = context.Cluster
	}
	return *f.kubectl.APIServer == server || raw.Clusters[cluster] != nil && raw.Clusters[cluster].Server == server
}

func (f *Flags) explainNoCluster() error {
	if contexts := f.Contexts(); len(contexts) > 0 {
		return fmt.Errorf("kubeconfig %s has no current context that names a cluster: pass --context with one of %s",
			f.files(), strings.Join(contexts, ", "))
	}
	return fmt.Errorf("no cluster is configured in %s: pass --kubeconfig or set KUBECONFIG", f.files())
}

func (f *Flags) explainKubeconfig(err error) error {
	if missing, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("kubeconfig %s does not exist", missing.Path)
	}
	if contexts, name := f.Contexts(), *f.kubectl.Context; name != "" && len(contexts) > 0 && !slices.Contains(contexts, name) {
		return fmt.Errorf("kubeconfig %s has no context %q, only %s", f.files(), name, strings.Join(contexts, ", "))
	}
	if errors.Is(err, genericclioptions.ErrEmptyConfig) {
		return f.explainNoCluster()
	}
	return fmt.Errorf("cannot use kubeconfig %s: %w", f.files(), err)
}

func (f *Flags) files() string {
	return strings.Join(f.kubectl.ToRawKubeConfigLoader().ConfigAccess().GetLoadingPrecedence(), ", ")
}
