package run

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/clock"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/election"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
)

func newElector(ctx context.Context, conn *kube.Connection, o options, aliases []string, chosen []component) (*election.Elector, error) {
	if err := ensureNamespace(ctx, conn, v1alpha1.SystemNamespace); err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	config := kube.Protobuf(forControlPlane(conn.Config))
	config.Timeout = election.RequestTimeout
	client, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	opts := election.Options{Client: client, Host: host, Clock: clock.RealClock{}, LibraryLog: ctrllog.Log.WithName("leaderelection")}
	// A process with no scheduler must not keep one that has from leading.
	if slices.Contains(namesOf(chosen), schedulerComponent) {
		opts.SchedulerName, opts.Aliases = o.schedulerName, aliases
	}
	return election.New(opts), nil
}

// ensureNamespace makes room for the Lease where Stencil is not installed.
// Running with no Lease instead would race with a later install.
func ensureNamespace(ctx context.Context, conn *kube.Connection, name string) error {
	namespaces := conn.Client.CoreV1().Namespaces()
	_, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if _, err = namespaces.Create(ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}); err == nil {
			logr.FromContextOrDiscard(ctx).Info("Created a namespace for the Lease", "namespace", name)
		}
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the Lease needs the namespace %s: %w", name, err)
	}
	return nil
}
