package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/url"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Endpoint is how the API server calls a webhook.
type Endpoint struct {
	// Host is the name that the certificate must bear.
	Host string
	// Port is that of a URL, and empty for a Service.
	Port string
	// Path is empty for the root.
	Path   string
	Bundle []byte
}

// EndpointOf reads a webhook configuration of either kind, whose entries all have one endpoint.
func EndpointOf(configuration client.Object) (Endpoint, error) {
	clients := clientsOf(configuration)
	if len(clients) == 0 {
		return Endpoint{}, errors.New("the webhook configuration is empty")
	}
	return endpointOf(clients[0])
}

func endpointOf(config *registrationv1.WebhookClientConfig) (Endpoint, error) {
	e := Endpoint{Bundle: config.CABundle}
	if service := config.Service; service != nil {
		e.Host, e.Path = service.Name+"."+service.Namespace+".svc", ptr.Deref(service.Path, "")
	} else if address, err := url.Parse(*config.URL); err == nil {
		e.Host, e.Port, e.Path = address.Hostname(), cmp.Or(address.Port(), "443"), address.Path
	} else {
		return Endpoint{}, err
	}
	e.Path = strings.TrimSuffix(e.Path, "/") // As the API server does.
	return e, nil
}

// SetPath gives the path to the entries that have none, and reports whether there were any.
func SetPath(configuration client.Object, path string) (changed bool) {
	for _, config := range clientsOf(configuration) {
		if e, err := endpointOf(config); err != nil || e.Path != "" {
			continue
		}
		if config.Service != nil {
			config.Service.Path = &path
		} else {
			config.URL = new(strings.TrimSuffix(*config.URL, "/") + path)
		}
		changed = true
	}
	return changed
}

// clientsOf returns pointers into the configuration.
func clientsOf(configuration client.Object) (clients []*registrationv1.WebhookClientConfig) {
	switch c := configuration.(type) {
	case *registrationv1.MutatingWebhookConfiguration:
		for i := range c.Webhooks {
			clients = append(clients, &c.Webhooks[i].ClientConfig)
		}
	case *registrationv1.ValidatingWebhookConfiguration:
		for i := range c.Webhooks {
			clients = append(clients, &c.Webhooks[i].ClientConfig)
		}
	}
	return clients
}

// Roots returns the CAs that the API server trusts.
func (e Endpoint) Roots() *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(e.Bundle)
	return roots
}

// trusts reports whether the API server would accept the certificate.
func (e Endpoint) trusts(certificate *tls.Certificate, now time.Time) bool {
	opts := x509.VerifyOptions{DNSName: e.Host, CurrentTime: now, Roots: e.Roots(), Intermediates: x509.NewCertPool()}
	for _, der := range certificate.Certificate[1:] {
		if intermediate, err := x509.ParseCertificate(der); err == nil {
			opts.Intermediates.AddCert(intermediate)
		}
	}
	_, err := certificate.Leaf.Verify(opts)
	return err == nil
}
