// Package certs keeps a webhook's serving certificate valid and trusted.
//
// The certificate lives in a Secret, and the CAs that the API server trusts in
// the webhook's configuration. An [Issuer], or cert-manager, writes both. Each
// replica's [Chooser] moves to a new certificate only once its CA has been
// trusted for a while, so no request meets a certificate that it cannot verify.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// caKey is where cert-manager, too, keeps the CA in a Secret.
const caKey = "ca.crt"

// backdating lets a certificate be valid for an API server whose clock is behind.
const backdating = time.Hour

// certificateIn returns nil if the Secret is missing or holds no key pair.
func certificateIn(secret *corev1.Secret) *tls.Certificate {
	if secret == nil {
		return nil
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil
	}
	return &certificate
}

// issue returns the data of a Secret with a new CA and a certificate from it.
// The CA's key is dropped, so it can never sign another.
func issue(host string, now time.Time, lifetime time.Duration) (map[string][]byte, error) {
	ca, caSigner, err := sign(&x509.Certificate{
		Subject:   pkix.Name{CommonName: v1alpha1.WebhookName + "-ca@" + now.UTC().Format(time.RFC3339Nano)},
		NotBefore: now.Add(-backdating), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, nil, nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: v1alpha1.WebhookName},
		NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	leaf, key, err := sign(template, ca, caSigner)
	if err != nil {
		return nil, err
	}
	caPEM, caErr := cert.EncodeCertificates(ca)
	leafPEM, leafErr := cert.EncodeCertificates(leaf)
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	return map[string][]byte{caKey: caPEM, corev1.TLSCertKey: leafPEM, corev1.TLSPrivateKeyKey: keyPEM}, errors.Join(caErr, leafErr, keyErr)
}

// sign makes a key and its certificate, which is self-signed if parent is nil.
func sign(template, parent *x509.Certificate, signer *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if parent == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return certificate, key, err
}
