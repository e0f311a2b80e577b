package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/config"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/election"
	"github.com/stencil-scheduler/stencil/policies"
)

// Config returns the config of a scheduler: that of the file if one is named,
// else that of its install, else the defaults. The aliases on its Lease go before those two.
func (r Reader) Config(ctx context.Context, file, scheduler string) (configv1alpha1.Configuration, error) {
	c, err := r.config(ctx, file, scheduler)
	schedulers, _ := election.ListSchedulers(ctx, r.Client.CoordinationV1()) // Not every user may read Leases.
	if aliases := schedulers.Aliases()[scheduler]; len(aliases) > 0 && file == "" {
		c.Scheduler.Aliases = aliases
	}
	return c, err
}

func (r Reader) config(ctx context.Context, file, scheduler string) (configv1alpha1.Configuration, error) {
	loaded, err := config.Load(file, scheduler)
	if err != nil || file != "" {
		return configurationOf(loaded), err
	}
	name := scheduler // as the chart names it
	if prefix := v1alpha1.DefaultSchedulerName + "-"; name != v1alpha1.DefaultSchedulerName && !strings.HasPrefix(name, prefix) {
		name = prefix + name
	}
	installed, err := r.Client.CoreV1().ConfigMaps(v1alpha1.SystemNamespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err):
		r.Warnf("assuming the default config, since you may not get the ConfigMap %s/%s", v1alpha1.SystemNamespace, name)
		err = nil
	case apierrors.IsNotFound(err):
		err = nil
	case err == nil:
		loaded, err = config.Parse([]byte(installed.Data["config.yaml"]), scheduler)
	}
	if err != nil {
		err = fmt.Errorf("ConfigMap %s/%s: %w; --config names a file to use instead", v1alpha1.SystemNamespace, name, err)
	}
	return configurationOf(loaded), err
}

func configurationOf(file *config.File) (c configv1alpha1.Configuration) {
	if file != nil {
		c = file.Configuration
	}
	return c
}

// Admission returns what the installed policies were made from, or nil if there are none.
func (r Reader) Admission(ctx context.Context) (*policies.Config, error) {
	list, err := r.Client.AdmissionregistrationV1().ValidatingAdmissionPolicies().
		List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.AdmissionLabel + "=true"})
	if err != nil {
		return nil, err
	}
	installed := make([]metav1.Object, len(list.Items))
	for i := range list.Items {
		installed[i] = &list.Items[i]
	}
	recorded, err := policies.Recorded(installed)
	if recorded == nil && len(installed) > 0 {
		err = cmp.Or(err, ErrNoRecord)
	}
	return recorded, err
}

// ErrNoRecord says that the installed rules are not known.
var ErrNoRecord = errors.New("policies are installed, but their record is missing")
