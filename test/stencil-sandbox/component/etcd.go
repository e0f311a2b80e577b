package component

import (
	"net/url"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// etcdCommand runs a single etcd member for data that nobody will miss.
func etcdCommand() *cobra.Command {
	config := embed.NewConfig()
	config.UnsafeNoFsync = true
	config.QuotaBackendBytes = 8 << 30
	config.LogLevel = "error"
	config.EnableGRPCGateway = false
	config.ListenPeerUrls = nil
	// With HTTP on a port of its own, gRPC is served by its native transport,
	// which is much cheaper than going through net/http.
	config.ListenClientHttpUrls = []url.URL{{Scheme: "https", Host: "127.0.0.1:0"}}

	var address string
	tls := &config.ClientTLSInfo
	cmd := &cobra.Command{
		Use: sandbox.EtcdName,
		RunE: func(*cobra.Command, []string) error {
			config.ListenClientUrls = []url.URL{{Scheme: "https", Host: address}}
			config.AdvertiseClientUrls = config.ListenClientUrls
			tls.ClientCertAuth, tls.TrustedCAFile = true, tls.CertFile
			etcd, err := embed.StartEtcd(config)
			if err != nil {
				return err
			}
			return <-etcd.Err()
		},
	}
	cmd.Flags().StringVar(&config.Dir, "data-dir", "", "directory of the database")
	cmd.Flags().StringVar(&address, "address", "", "host and port to serve on")
	cmd.Flags().StringVar(&tls.CertFile, "cert-file", "", "certificate to serve with, and to demand of clients")
	cmd.Flags().StringVar(&tls.KeyFile, "key-file", "", "key of the certificate")
	return cmd
}
