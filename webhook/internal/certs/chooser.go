package certs

import (
	"crypto/tls"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// settling is how long every API server is given to learn of a new CA.
const settling = 10 * time.Second

// Chooser holds the certificate that this replica serves. Its zero value is
// ready for use. Only one goroutine may call Offer.
type Chooser struct {
	current atomic.Pointer[tls.Certificate]
	// next has been trusted since the given time.
	next  *tls.Certificate
	since time.Time
}

// GetCertificate is for a tls.Config.
func (c *Chooser) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := c.current.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("no serving certificate has been issued yet")
}

// HasCertificate reports whether there is one to serve.
func (c *Chooser) HasCertificate() bool { return c.current.Load() != nil }

// Offer considers the Secret's certificate. It returns how soon to offer it
// again, or 0 if only a change of the Secret or the endpoint matters.
func (c *Chooser) Offer(secret *corev1.Secret, endpoint Endpoint, now time.Time) time.Duration {
	offered, current := certificateIn(secret), c.current.Load()
	switch {
	case offered == nil:
		return 0
	case current == nil || !endpoint.trusts(current, now):
		c.current.Store(offered) // There is nothing to lose.
		return 0
	case offered.Leaf.Equal(current.Leaf):
		return 0
	case !endpoint.trusts(offered, now):
		c.next = nil
		return settling // It may just not be valid yet by our clock.
	case c.next == nil || !c.next.Leaf.Equal(offered.Leaf):
		c.next, c.since = offered, now
	}
	if wait := c.since.Add(min(settling, current.Leaf.NotAfter.Sub(c.since)/3)).Sub(now); wait > 0 {
		return wait
	}
	c.current.Store(offered)
	return 0
}
