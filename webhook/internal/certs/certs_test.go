package certs

import (
	"context"
	"errors"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

const lifetime = 5 * time.Minute

// world is a cluster with one replica, on a clock of its own.
type world struct {
	*testing.T
	client client.Client
	writes int
	// createErr fails each creation.
	createErr error
	issuer    Issuer
	chooser   Chooser
	now       time.Time
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	w.client = interceptor.NewClient(fake.NewClientBuilder().WithObjects(&registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.WebhookName, Annotations: map[string]string{v1alpha1.CertificateLifetimeAnnotation: lifetime.String()}},
		Webhooks: []registrationv1.MutatingWebhook{{Name: "a", ClientConfig: registrationv1.WebhookClientConfig{
			Service: &registrationv1.ServiceReference{Namespace: v1alpha1.SystemNamespace, Name: v1alpha1.WebhookName},
		}}},
	}).Build(), interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.CreateOption) error {
			w.writes++
			if w.createErr != nil {
				return w.createErr
			}
			return c.Create(ctx, obj)
		},
		Update: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.UpdateOption) error {
			w.writes++
			return c.Update(ctx, obj)
		},
	})
	w.issuer.Client = w.client
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) configuration() *registrationv1.MutatingWebhookConfiguration {
	configuration := &registrationv1.MutatingWebhookConfiguration{}
	w.check(w.client.Get(w.Context(), client.ObjectKey{Name: v1alpha1.WebhookName}, configuration))
	return configuration
}

func (w *world) edit(change func(*registrationv1.MutatingWebhookConfiguration)) {
	configuration := w.configuration()
	change(configuration)
	w.check(w.client.Update(w.Context(), configuration))
}

func (w *world) secret() *corev1.Secret {
	secret, err := w.issuer.liveSecret(w.Context(), v1alpha1.WebhookName)
	w.check(err)
	return secret
}

func (w *world) endpoint() Endpoint {
	endpoint, err := EndpointOf(w.configuration())
	w.check(err)
	return endpoint
}

func (w *world) cas() int {
	cas, _ := cert.ParseCertsPEM(w.endpoint().Bundle)
	return len(cas)
}

// step lets a second pass and has the replica act.
func (w *world) step() error {
	w.now = w.now.Add(time.Second)
	_, err := w.issuer.Sync(w.Context(), w.configuration(), w.secret(), w.now)
	w.chooser.Offer(w.secret(), w.endpoint(), w.now)
	return err
}

func TestAnAPIServerThatLagsTrustsEveryCertificate(t *testing.T) {
	w := newWorld(t)
	const lag = 5 // seconds
	var seen []Endpoint
	served := map[string]bool{}
	for second := range int(3 * lifetime / time.Second) {
		w.check(w.step())
		seen = append(seen, w.endpoint())
		serving := w.chooser.current.Load()
		served[serving.Leaf.SerialNumber.String()] = true
		if !seen[max(second-lag, 0)].trusts(serving, w.now) || !seen[second].trusts(serving, w.now) {
			t.Fatalf("after %d seconds the certificate is not trusted", second)
		}
	}
	// One at the start, and one after each two thirds of a lifetime.
	if len(served) != 5 || w.writes != 2*5 || w.cas() != 2 {
		t.Errorf("served %d certificates, with %d writes, and %d CAs are left", len(served), w.writes, w.cas())
	}
}

func TestDamageIsMended(t *testing.T) {
	type configuration = registrationv1.MutatingWebhookConfiguration
	for name, tc := range map[string]struct {
		damage  func(*world)
		reissue bool
	}{
		"a bundle that was wiped": {func(w *world) { w.edit(func(c *configuration) { c.Webhooks[0].ClientConfig.CABundle = nil }) }, false},
		"a new address": {func(w *world) {
			w.edit(func(c *configuration) {
				c.Webhooks[0].ClientConfig.Service, c.Webhooks[0].ClientConfig.URL = nil, new("https://[::1]:1")
			})
		}, true},
		"a shorter lifetime": {func(w *world) {
			w.edit(func(c *configuration) { c.Annotations[v1alpha1.CertificateLifetimeAnnotation] = "1m" })
		}, true},
		"a deleted Secret": {func(w *world) {
			w.check(w.client.Delete(w.Context(), w.secret()))
		}, true},
		"a spoilt key": {func(w *world) {
			secret := w.secret()
			secret.Data[corev1.TLSPrivateKeyKey] = []byte("junk")
			w.check(w.client.Update(w.Context(), secret))
		}, true},
		"a long sleep": {func(w *world) { w.now = w.now.Add(10 * lifetime) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.check(w.step())
			first := certificateIn(w.secret())
			tc.damage(w)
			w.check(w.step())
			if !w.endpoint().trusts(w.chooser.current.Load(), w.now) {
				t.Error("the served certificate is not trusted")
			}
			if reissued := !certificateIn(w.secret()).Leaf.Equal(first.Leaf); reissued != tc.reissue {
				t.Errorf("reissued: %v", reissued)
			}
		})
	}
}

func TestFailedWritesDoNotFillTheBundle(t *testing.T) {
	w := newWorld(t)
	w.createErr = errors.New("over quota")
	for range 10 {
		if w.step() == nil {
			t.Fatal("no error")
		}
	}
	if w.cas() != 1 {
		t.Errorf("the bundle has %d CAs", w.cas())
	}
}

func TestAStaleCacheCausesNoSecondCertificate(t *testing.T) {
	w := newWorld(t)
	w.check(w.step())
	before := w.writes
	_, err := (&Issuer{Client: w.client}).Sync(t.Context(), w.configuration(), nil, w.now)
	if err != nil || w.writes != before {
		t.Errorf("another replica made %d writes: %v", w.writes-before, err)
	}
}
