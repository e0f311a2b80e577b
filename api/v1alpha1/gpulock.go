package v1alpha1

// Annotations that Stencil adds to HAMi's node lock.
const (
	// GPULockOwnerAnnotation, on a node, says for which pod Stencil took the lock:
	// "<pod UID>,<pod resource version>,<the lock's value>". It means nothing once
	// the lock has another value.
	GPULockOwnerAnnotation = "stencil.sh/gpu-lock-owner"
	// GPULockRevokedAnnotation is written to an unbound pod to change its resource
	// version, so that no Binding sent under its lock can still be accepted.
	GPULockRevokedAnnotation = "stencil.sh/gpu-lock-revoked"
)
