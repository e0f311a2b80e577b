// Package packing ranks nodes by how little a pod fragments their shared GPUs.
//
// A node's usable GPU is how much of its free GPU a request could use, on average
// over the mix of requests seen so far. A pod's fragmentation score on a node is by
// how much it lowers that, and the lowest score wins. This is fragmentation gradient
// descent (Weng et al., USENIX ATC 2023) with one addition: a part of the usable GPU
// counts only as far as the node has the CPU and memory to go with it, so that those
// are not used up first.
//
// The mix changes in epochs. Within one, a node's rank depends on that node alone.
package packing
