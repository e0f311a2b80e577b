// Stencil is a Kubernetes admission and scheduling control plane, and the
// command line that watches it. Installed as kubectl-stencil, it is also a
// kubectl plugin.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth providers that kubectl knows

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/root"
)

//go:generate go run -ldflags=-w ./internal/reference ../..

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop. A second one ends the process.
	context.AfterFunc(ctx, stop)
	os.Exit(root.Execute(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
