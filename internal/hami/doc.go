// Package hami reads and writes the annotations through which HAMi's NVIDIA
// device plugin and a scheduler share GPUs: a node's cards, a pod's request, the
// cards that it was given, and the node lock.
//
// Memory is in MiB and cores are in percent of a card throughout.
package hami
