package examples

import _ "embed"

// ShardPair is a NodeShard for batch work and one for agents.
//
//go:embed shards/pair.yaml
var ShardPair string
