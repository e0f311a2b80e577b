package sandbox

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/utils/ptr"
)

// Files of credentials, in the state directory.
const (
	certFile       = "tls.crt"
	keyFile        = "tls.key"
	signingKeyFile = "service-accounts.key"
	tokenFile      = "tokens.csv"
)

const validity = 365 * 24 * time.Hour

// writeCredentials makes the certificate, and a token and a kubeconfig for the
// administrator and for each component that calls the API server.
func (c *Cluster) writeCredentials(apiServer netip.AddrPort) error {
	cert, err := c.writeCertificate()
	if err != nil {
		return err
	}
	if _, err := c.writeKey(signingKeyFile); err != nil {
		return err
	}
	c.config = &rest.Config{
		Host:            "https://" + apiServer.String(),
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: cert},
	}
	tokens := fmt.Appendf(nil, "%s,admin,,system:masters\n", c.config.BearerToken)
	err = c.writeKubeconfig(c.Kubeconfig, c.config.BearerToken)
	for name, user := range map[string]string{
		ControllerManagerName: "system:kube-controller-manager,",
		KubeSchedulerName:     "system:kube-scheduler,",
		KubeletsName:          "kubelets,,system:masters",
	} {
		token := rand.Text()
		tokens = fmt.Appendf(tokens, "%s,%s\n", token, user)
		err = errors.Join(err, c.writeKubeconfig(c.kubeconfigOf(name), token))
	}
	if err = errors.Join(err, os.WriteFile(c.statePath(tokenFile), tokens, 0o600)); err != nil {
		return err
	}
	c.Client, err = kubernetes.NewForConfig(Unthrottled(c.config))
	return err
}

// writeCertificate makes the one self-signed certificate that every component
// serves with, and that the API server shows to etcd.
func (c *Cluster) writeCertificate() ([]byte, error) {
	key, err := c.writeKey(keyFile)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "stencil-sandbox"},
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{loopback.AsSlice(), net.IPv4(10, 96, 0, 1)}, // The second is the Service "kubernetes".
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(validity),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	_, err = c.writeState(certFile, cert)
	return cert, err
}

func (c *Cluster) writeKey(name string) (*ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	_, err = c.writeState(name, encoded)
	return key, err
}

func (c *Cluster) kubeconfigOf(component string) string {
	return c.statePath(component + ".kubeconfig")
}

func (c *Cluster) writeKubeconfig(path, token string) error {
	const name = "stencil-sandbox"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.config.Host, CertificateAuthorityData: c.config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

// ServiceAccountKubeconfig writes a kubeconfig that acts as an existing
// ServiceAccount, and returns its path.
func (c *Cluster) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) (string, error) {
	request, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: ptr.To(int64(validity.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("getting a token for %s/%s: %w", namespace, name, err)
	}
	path := c.kubeconfigOf(namespace + "." + name + "." + rand.Text()[:6])
	return path, c.writeKubeconfig(path, request.Status.Token)
}
