// Package packing ranks nodes by how little a pod fragments their shared GPUs.
//
// A node's worth is the free GPU that a request, drawn from the mix seen so far,
// could use there. A pod goes where that worth falls least. This is fragmentation
// gradient descent (Weng et al., USENIX ATC 2023) with one addition: a part of the
// worth is limited to what the node's free CPU and memory could feed, so that
// those are not used up first.
//
// The mix changes in epochs. Within one, a node's rank depends on that node alone.
package packing
