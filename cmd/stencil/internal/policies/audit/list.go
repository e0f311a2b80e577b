package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/manifest"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

const pageSize = 500

// lister reads a kind in pages.
type lister struct {
	client client.Reader
	// scopes are the namespaces to read, or one empty name for all.
	scopes []string
	// unread are the kinds that the user may not list.
	unread []string
}

func newLister(conn *kube.Connection, namespaces []*v1.Namespace) (_ *lister, err error) {
	l := &lister{}
	for _, ns := range namespaces {
		l.scopes = append(l.scopes, ns.Name)
	}
	if namespaces == nil {
		l.scopes = []string{metav1.NamespaceAll}
	}
	config := rest.CopyConfig(conn.Config)
	config.WarningHandler = rest.NoWarnings{} // Of deprecated versions, which the user did not choose.
	l.client, err = client.New(config, client.Options{Scheme: clientgoscheme.Scheme})
	return l, err
}

// each visits the objects of a kind. One that the cluster does not serve has none.
func (l *lister) each(ctx context.Context, kind schema.GroupVersionKind, namespaced bool, visit func(client.Object)) error {
	scopes := l.scopes
	if !namespaced {
		scopes = []string{metav1.NamespaceAll}
	}
	for _, namespace := range scopes {
		for next, more := "", true; more; more = next != "" {
			page := newList(kind)
			err := l.client.List(ctx, page, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next))
			if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Continue != "" {
				next = status.ErrStatus.Continue // The list has outlasted its snapshot, and goes on in a newer one.
				continue
			}
			if meta.IsNoMatchError(err) {
				return nil
			}
			if err != nil {
				return fmt.Errorf("listing the kind %s: %w", kind.GroupKind(), err)
			}
			if err := meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
				item.GetObjectKind().SetGroupVersionKind(kind)
				visit(item.(client.Object))
				return ctx.Err()
			}); err != nil {
				return err
			}
			next = page.GetContinue()
		}
	}
	return nil
}

func newList(kind schema.GroupVersionKind) client.ObjectList {
	kind.Kind += "List"
	if list, err := clientgoscheme.Scheme.New(kind); err == nil {
		return list.(client.ObjectList)
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind)
	return list
}

// excuse notes a kind that the user may not list, and returns any other error.
func (l *lister) excuse(err error, kind schema.GroupKind) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	if name := strings.ToLower(kind.String()); !slices.Contains(l.unread, name) {
		l.unread = append(l.unread, name)
	}
	return nil
}

// typed gives a queue its Go type. One that cannot be read stays as it is, and so counts as missing, as it does for the scheduler.
func typed(o client.Object) client.Object {
	u, ok := o.(*unstructured.Unstructured)
	if !ok {
		return o
	}
	into, newErr := manifest.New(u.GroupVersionKind())
	text, textErr := u.MarshalJSON()
	if newErr != nil || textErr != nil || gang.Decode(text, into) != nil {
		return o
	}
	return into
}
