package root

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/version"
)

// Execute runs a command line, which starts with the program's own path, and
// returns the exit code. A failure is reported in one line.
func Execute(ctx context.Context, commandLine []string, streams genericiooptions.IOStreams) int {
	// Libraries log what the commands report in their own words.
	klog.SetLogger(logr.Discard())

	program, args := invocation(commandLine)
	env := &cli.Env{IOStreams: streams, Cluster: kube.NewFlags(), Program: program}
	env.Cluster.UserAgent = version.UserAgent()
	env.Cluster.Warnings = rest.NewWarningWriter(warningWriter{env}, rest.WarningWriterOptions{Deduplicate: true})

	root := New(env)
	root.SetArgs(args)
	started := noteStart(root)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return cli.ExitOK
	}
	code, message := cli.ExitCode(err), err.Error()
	switch {
	case ctx.Err() != nil:
		code, message = cli.ExitInterrupted, "interrupted"
	case code == cli.ExitUsage || !*started:
		code, message = cli.ExitUsage, fmt.Sprintf("%s (see '%s --help')", message, cmd.CommandPath())
	}
	_, _ = fmt.Fprintln(env.ErrOut, term.PaletteFor(env.ErrOut).Paint(term.Red, "error:"), oneLine(message))
	return code
}

// invocation tells from the program's file name whether kubectl started it,
// as a plugin or to complete a plugin's arguments.
func invocation(commandLine []string) (program string, args []string) {
	args = commandLine[1:]
	switch strings.TrimSuffix(filepath.Base(commandLine[0]), ".exe") {
	case "kubectl-stencil":
		return "kubectl stencil", args
	case "kubectl_complete-stencil":
		return "kubectl stencil", append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	return "stencil", args
}

// noteStart returns a flag that is set when a command begins its work. Cobra's
// errors have no types, but all that come earlier are about the command line.
func noteStart(root *cobra.Command) *bool {
	started := new(bool)
	walk(root, func(cmd *cobra.Command) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				*started = true
				return run(cmd, args)
			}
		}
	})
	return started
}

func oneLine(message string) string {
	var b strings.Builder
	for line := range strings.Lines(message) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if strings.HasSuffix(b.String(), ":") {
			b.WriteString(" ")
		} else if b.Len() > 0 {
			b.WriteString("; ")
		}
		b.WriteString(line)
	}
	return term.Safe(b.String())
}

// warningWriter prints the API server's warnings as the commands print theirs.
type warningWriter struct{ env *cli.Env }

func (w warningWriter) Write(line []byte) (int, error) {
	w.env.Warnf("%s", strings.TrimPrefix(strings.TrimSpace(string(line)), "Warning: "))
	return len(line), nil
}
