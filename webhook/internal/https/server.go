// Package https serves webhooks that come and go. Those with one address share
// its port, and are told apart by the host name that the caller asks for.
package https

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// headerTimeout bounds the handshake too.
	headerTimeout = 10 * time.Second
	idleTimeout   = 90 * time.Second
	// grace lets open reviews finish when a port closes. An idle HTTP/2 connection would take a second.
	grace = 250 * time.Millisecond
)

// Server holds the open ports. Its zero value is ready for use.
type Server struct {
	// ErrorLog takes failed handshakes and the like.
	ErrorLog *log.Logger

	mu    sync.RWMutex
	ports map[string]*port
}

// Site is one webhook.
type Site struct {
	Server         *Server
	Handler        http.Handler
	GetCertificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)

	host string
}

type port struct {
	listener net.Listener
	http     *http.Server
	sites    []*Site
}

// Listen has the site answer to the host name at these addresses and no others.
// It opens as many as it can.
func (s *Site) Listen(ctx context.Context, host string, addresses ...string) error {
	server := s.Server
	server.mu.Lock()
	s.host = host
	unused := server.leave(s, addresses)
	var errs []error
	for _, address := range addresses {
		errs = append(errs, server.join(ctx, s, address))
	}
	server.mu.Unlock()

	for _, p := range unused {
		p.close(ctx)
	}
	return errors.Join(errs...)
}

// Close takes the site off all addresses.
func (s *Site) Close(ctx context.Context) {
	_ = s.Listen(ctx, "") // Only opening a port can fail.
}

// Addresses returns those at which the site answers.
func (s *Site) Addresses() (addresses []string) {
	s.Server.mu.RLock()
	defer s.Server.mu.RUnlock()
	for _, p := range s.Server.ports {
		if slices.Contains(p.sites, s) {
			addresses = append(addresses, p.listener.Addr().String())
		}
	}
	slices.Sort(addresses)
	return addresses
}

// Port returns the number of the port that is open at an address, or 0.
func (s *Site) Port(address string) int {
	s.Server.mu.RLock()
	defer s.Server.mu.RUnlock()
	if p := s.Server.ports[address]; p != nil {
		if bound, ok := p.listener.Addr().(*net.TCPAddr); ok {
			return bound.Port
		}
	}
	return 0
}

// leave takes a site off all but some addresses, and returns the ports that no site is left on.
func (s *Server) leave(site *Site, except []string) (unused []*port) {
	for address, p := range s.ports {
		switch i := slices.Index(p.sites, site); {
		case i < 0 || slices.Contains(except, address):
		case len(p.sites) > 1:
			p.sites = slices.Delete(p.sites, i, i+1)
		default:
			delete(s.ports, address)
			unused = append(unused, p)
		}
	}
	return unused
}

func (s *Server) join(ctx context.Context, site *Site, address string) error {
	if p := s.ports[address]; p != nil {
		if !slices.Contains(p.sites, site) {
			p.sites = append(p.sites, site)
		}
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	p := &port{listener: listener, sites: []*Site{site}}
	p.http = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.siteFor(p, r.TLS.ServerName).Handler.ServeHTTP(w, r)
		}),
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return s.siteFor(p, hello.ServerName).GetCertificate(hello)
		}},
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, ErrorLog: s.ErrorLog,
	}
	go func() { _ = p.http.ServeTLS(listener, "", "") }() // It ends when the port is closed.
	if s.ports == nil {
		s.ports = map[string]*port{}
	}
	s.ports[address] = p
	return nil
}

// siteFor takes the name in a handshake, which is empty if the caller asks for an IP address.
func (s *Server) siteFor(p *port, name string) *Site {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return p.sites[max(0, slices.IndexFunc(p.sites, func(site *Site) bool {
		return site.host == name || name == "" && net.ParseIP(site.host) != nil
	}))]
}

func (p *port) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if p.http.Shutdown(ctx) != nil {
		_ = p.http.Close()
	}
	_ = p.listener.Close() // ServeTLS may not have taken it over yet.
}
