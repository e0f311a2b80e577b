package main

import (
	"context"
	"crypto/tls"
	"maps"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
)

// etcdClient is how the benchmarks seed a cluster.
type etcdClient struct{ client *clientv3.Client }

func dialEtcd(address string, config *tls.Config) (online.Etcd, error) {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{address}, TLS: config})
	return etcdClient{client}, err
}

func (c etcdClient) Put(ctx context.Context, values map[string]string) error {
	var ops []clientv3.Op
	for _, key := range slices.Sorted(maps.Keys(values)) {
		ops = append(ops, clientv3.OpPut(key, values[key]))
	}
	_, err := c.client.Txn(ctx).Then(ops...).Commit()
	return err
}

func (c etcdClient) Close() error { return c.client.Close() }
