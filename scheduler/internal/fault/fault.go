// Package fault turns a panic over one pod into that pod's error. The process
// would otherwise crash, and so would each next leader when it met the pod.
package fault

import (
	"context"
	"fmt"
	"runtime/debug"

	"k8s.io/klog/v2"
)

// Catch runs a function, and returns an error if it panics.
func Catch(ctx context.Context, run func()) (err error) {
	defer func() { err = Of(ctx, recover()) }()
	run()
	return nil
}

// Of logs what a recover has returned, with the stack of the panic. It is nil for nil.
func Of(ctx context.Context, recovered any) error {
	if recovered == nil {
		return nil
	}
	err := fmt.Errorf("deciding about the pod caused a fault in Stencil: %v", recovered)
	klog.FromContext(ctx).Error(err, "Recovered from a fault", "stack", string(debug.Stack()))
	return err
}
