// Package v1alpha1 holds the stencil.sh API: its kinds, and every label and
// annotation that Stencil reads or writes.
package v1alpha1
