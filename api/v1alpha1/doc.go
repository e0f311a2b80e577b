// Package v1alpha1 holds the stencil.sh API: its kinds, and every label and
// annotation that Stencil reads or writes.
//
// +groupName=stencil.sh
// +kubebuilder:object:generate=true
package v1alpha1

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen object paths=.
