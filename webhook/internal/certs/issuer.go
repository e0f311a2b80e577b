package certs

import (
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// minLifetime keeps a hand-edited configuration from causing a storm of writes.
const minLifetime = 10 * time.Second

// Issuer issues and renews the certificate, if the configuration asks for that.
// Every replica runs one. They need no leader, since each write is conditional
// and a CA is published before its certificate.
type Issuer struct {
	// Client must have no cache.
	Client client.Client
	// Adopt, if set, marks the Secret as the configuration's before it is saved.
	Adopt func(secret *corev1.Secret, configuration client.Object)

	// unsaved is a certificate that is not in the Secret yet. A retry uses it
	// again, so that failures do not fill the bundle with CAs.
	unsaved *corev1.Secret
}

// Sync takes a copy of the cached configuration, which it may update, and the cached
// Secret of that name, or nil. It returns how soon to call it again, or 0 if only a
// change of either matters.
func (i *Issuer) Sync(ctx context.Context, configuration client.Object, secret *corev1.Secret, now time.Time) (time.Duration, error) {
	text, asked := configuration.GetAnnotations()[v1alpha1.CertificateLifetimeAnnotation]
	if !asked {
		return 0, nil
	}
	lifetime, err := time.ParseDuration(text)
	if err != nil || lifetime < minLifetime {
		return 0, fmt.Errorf("annotation %s is %q, not a duration of at least %s", v1alpha1.CertificateLifetimeAnnotation, text, minLifetime)
	}
	endpoint, err := EndpointOf(configuration)
	if err != nil {
		return 0, err
	}
	if untilRenewal(secret, endpoint.Host, lifetime, now) <= 0 {
		// The cache may not show yet what another replica, or this one, has issued.
		if secret, err = i.liveSecret(ctx, configuration.GetName()); err != nil {
			return 0, err
		}
	}
	if wait := untilRenewal(secret, endpoint.Host, lifetime, now); wait > 0 {
		i.unsaved = nil
		return wait, i.publish(ctx, configuration, secret.Data[caKey], now)
	}

	if untilRenewal(i.unsaved, endpoint.Host, lifetime, now) <= 0 {
		data, err := issue(endpoint.Host, now, lifetime)
		if err != nil {
			return 0, err
		}
		i.unsaved = &corev1.Secret{Data: data}
	}
	if err := i.publish(ctx, configuration, i.unsaved.Data[caKey], now); err != nil {
		return 0, err
	}
	return 0, i.save(ctx, secret, configuration)
}

// untilRenewal is how long the Secret's certificate needs no successor.
func untilRenewal(secret *corev1.Secret, host string, lifetime time.Duration, now time.Time) time.Duration {
	certificate := certificateIn(secret)
	if certificate == nil || !(Endpoint{Host: host, Bundle: secret.Data[caKey]}).trusts(certificate, now) {
		return 0
	}
	left := certificate.Leaf.NotAfter.Sub(now)
	if left > 2*lifetime {
		return 0 // The lifetime has been shortened.
	}
	return left - lifetime/3
}

func (i *Issuer) liveSecret(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := i.Client.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: name}, secret)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return secret, err
}

// publish has the API server trust the CA, besides those that have not expired.
func (i *Issuer) publish(ctx context.Context, configuration client.Object, caPEM []byte, now time.Time) error {
	cas, err := cert.ParseCertsPEM(caPEM)
	if err != nil {
		return err
	}
	changed := false
	for _, config := range clientsOf(configuration) {
		bundle := &config.CABundle
		trusted, _ := cert.ParseCertsPEM(*bundle) // A missing or broken bundle trusts nothing.
		if slices.ContainsFunc(trusted, cas[0].Equal) {
			continue
		}
		trusted = slices.DeleteFunc(trusted, func(ca *x509.Certificate) bool { return now.After(ca.NotAfter) })
		if *bundle, err = cert.EncodeCertificates(append(trusted, cas...)...); err != nil {
			return err
		}
		changed = true
	}
	if changed {
		err = i.Client.Update(ctx, configuration)
	}
	return err
}

// save writes the new certificate over old, which is nil if there is none.
func (i *Issuer) save(ctx context.Context, old *corev1.Secret, configuration client.Object) (err error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: configuration.GetName()}, Type: corev1.SecretTypeTLS}
	if old != nil {
		secret = old.DeepCopy()
	}
	secret.Data = maps.Clone(i.unsaved.Data)
	if i.Adopt != nil {
		i.Adopt(secret, configuration)
	}
	if old == nil {
		err = i.Client.Create(ctx, secret)
	} else {
		err = i.Client.Update(ctx, secret)
	}
	if err == nil {
		i.unsaved = nil
	}
	return err
}
