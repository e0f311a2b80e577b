package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// firstAnswerTimeout bounds Connect, unless --request-timeout is given.
const firstAnswerTimeout = 5 * time.Second

var errNotKubernetes = errors.New("it does not answer like a Kubernetes API server")

// Connection is a way to an API server that has just answered.
type Connection struct {
	// Config builds further clients. It has no client-side rate limit.
	Config *rest.Config
	// Client is for the built-in kinds, and speaks protobuf.
	Client kubernetes.Interface
	// Version is the API server's.
	Version version.Info
}

// Connect reads the kubeconfig and makes sure that its cluster answers.
func (f *Flags) Connect(ctx context.Context) (*Connection, error) {
	config, err := f.restConfig()
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(Protobuf(config))
	if err != nil {
		return nil, fmt.Errorf("cannot use kubeconfig %s: %w", f.files(), err)
	}
	conn := &Connection{Config: config, Client: client}
	timeout := cmp.Or(config.Timeout, firstAnswerTimeout)
	err = conn.readVersion(ctx, timeout)
	if errors.Is(err, context.DeadlineExceeded) && config.ExecProvider != nil {
		// The time may have gone on a login, whose result is cached by now.
		err = conn.readVersion(ctx, timeout)
	}
	if err != nil {
		return nil, explainNoAnswer(config.Host, timeout, err)
	}
	return conn, nil
}

// Protobuf returns a copy of config that speaks protobuf, which only the
// built-in kinds do.
func Protobuf(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	return config
}

func (c *Connection) readVersion(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := c.Client.Discovery().RESTClient().Get().AbsPath("/version").
		SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return errNotKubernetes
	case err != nil:
		return err
	case json.Unmarshal(body, &c.Version) != nil || c.Version.GitVersion == "":
		return errNotKubernetes
	}
	return nil
}

func explainNoAnswer(host string, timeout time.Duration, err error) error {
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err // the URL is in the message already
	}
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("the cluster at %s does not accept your credentials: log in again, or check the kubeconfig's user", host)
	}
	if cert, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("cannot trust the cluster at %s: %w", host, cert.Err)
	}
	if errors.Is(err, context.DeadlineExceeded) || os.IsTimeout(err) {
		return fmt.Errorf("cannot reach the cluster at %s: no answer within %s", host, timeout)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		err = errors.New(dns.Err)
	} else if syscall, ok := errors.AsType[*os.SyscallError](err); ok {
		err = syscall.Err
	}
	return fmt.Errorf("cannot reach the cluster at %s: %w", host, err)
}
