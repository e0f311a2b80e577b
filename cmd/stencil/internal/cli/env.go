// Package cli holds what all commands share: their streams, their way to the
// cluster, the exit codes and the -o flag.
//
// A command is a function from an *Env to a *cobra.Command, listed in package
// root. It returns its errors and never prints them. Its examples call the
// program "stencil"; package root rewrites that for the kubectl plugin.
package cli

import (
	"fmt"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// Env is a command's view of the outside. Results go to Out; warnings,
// progress and logs go to ErrOut.
type Env struct {
	genericiooptions.IOStreams

	// Cluster holds kubectl's connection flags, which every command takes.
	Cluster *kube.Flags
	// Program is what the user types to start this program, for use in hints:
	// "stencil" or "kubectl stencil".
	Program string
}

// Printf writes one line of the result, made safe for a terminal.
func (e *Env) Printf(format string, args ...any) {
	_, _ = fmt.Fprintln(e.Out, term.Safe(fmt.Sprintf(format, args...)))
}

// Warnf writes one line of warning, made safe for a terminal.
func (e *Env) Warnf(format string, args ...any) {
	label := term.PaletteFor(e.ErrOut).Paint(term.Yellow, "warning:")
	_, _ = fmt.Fprintln(e.ErrOut, label, term.Safe(fmt.Sprintf(format, args...)))
}
