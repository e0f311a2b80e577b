package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/stencil-scheduler/stencil/webhook/internal/certs"
	"github.com/stencil-scheduler/stencil/webhook/internal/review"
)

// forwardedHeader keeps two standbys that each take the other for the leader from passing a review back and forth.
const forwardedHeader = "Stencil-Forwarded"

// silence is how long the leader may take over a connection or a ping.
const silence = 5 * time.Second

func isForwarded(r *http.Request) bool { return r.Header.Get(forwardedHeader) != "" }

// leaderClient is how a standby calls the leader. It trusts what the API server
// trusts, so a pod that inherits a dead leader's address learns nothing.
type leaderClient struct {
	address   string
	transport *http.Transport
}

func newLeaderClient(address string, endpoint certs.Endpoint) *leaderClient {
	return &leaderClient{address: address, transport: &http.Transport{
		TLSClientConfig:   &tls.Config{ServerName: endpoint.Host, RootCAs: endpoint.Roots(), MinVersion: tls.VersionTLS13},
		ForceAttemptHTTP2: true,
		// A burst shares one connection, which is given up when the leader falls silent.
		MaxConnsPerHost:     1,
		DialContext:         (&net.Dialer{Timeout: silence}).DialContext,
		TLSHandshakeTimeout: silence,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: silence, PingTimeout: silence},
		IdleConnTimeout:     time.Minute,
	}}
}

func (c *leaderClient) review(ctx context.Context, uri string, request *admissionv1.AdmissionRequest) (refusal string, err error) {
	body, err := json.Marshal(admissionv1.AdmissionReview{TypeMeta: review.Type, Request: request})
	if err != nil {
		return "", err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+c.address+uri, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	post.Header = http.Header{"Content-Type": {"application/json"}, forwardedHeader: {"true"}}
	response, err := c.transport.RoundTrip(post)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer admissionv1.AdmissionReview
	if body, err = io.ReadAll(response.Body); err != nil || json.Unmarshal(body, &answer) != nil || answer.Response == nil {
		return "", fmt.Errorf("no answer in the leader's reply, %s", response.Status)
	}
	if result := answer.Response.Result; result != nil {
		return result.Message, nil
	}
	return "", nil
}

func (c *leaderClient) close() { c.transport.CloseIdleConnections() }
