package cluster

import "slices"

// swapOut removes s[i] by moving the last element into its place.
func swapOut[T any](s []T, i int) []T {
	last := len(s) - 1
	s[i] = s[last]
	clear(s[last:])
	return s[:last]
}

// without removes an element, which must be present. It does not keep the order.
func without[T comparable](s []T, element T) []T {
	return swapOut(s, slices.Index(s, element))
}
