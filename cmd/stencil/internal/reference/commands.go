package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/root"
)

var exampleIndent = regexp.MustCompile(`(?m)^  `)

func commandsPage() string {
	program := root.New(&cli.Env{Cluster: kube.NewFlags(), Program: "stencil"})
	var b strings.Builder
	b.WriteString("# Commands\n\n| Command | Job |\n|---|---|\n")
	commands := below(program)
	for _, cmd := range commands {
		fmt.Fprintf(&b, "| [`%s`](#%s) | %s |\n", cmd.CommandPath(), strings.ReplaceAll(cmd.CommandPath(), " ", "-"), cmd.Short)
	}
	describeCommand(&b, program)
	for _, cmd := range commands {
		describeCommand(&b, cmd)
	}
	return b.String()
}

// below returns the visible commands under cmd, each before its own.
func below(cmd *cobra.Command) []*cobra.Command {
	var all []*cobra.Command
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			all = append(append(all, child), below(child)...)
		}
	}
	return all
}

func describeCommand(b *strings.Builder, cmd *cobra.Command) {
	fmt.Fprintf(b, "\n## %s\n", cmd.CommandPath())
	for paragraph := range strings.SplitSeq(cmd.Long, "\n\n") {
		if strings.Contains(paragraph, "\n  ") { // laid out by hand
			paragraph = "```text\n" + paragraph + "\n```"
		}
		fmt.Fprintf(b, "\n%s\n", paragraph)
	}
	synopsis := cmd.UseLine()
	if cmd.HasAvailableSubCommands() {
		synopsis = cmd.CommandPath() + " COMMAND"
	}
	fmt.Fprintf(b, "\n```text\n%s\n```\n", strings.TrimSpace(synopsis+"\n\n"+cmd.LocalFlags().FlagUsagesWrapped(100)))
	fmt.Fprintf(b, "\n```sh\n%s\n```\n", exampleIndent.ReplaceAllString(cmd.Example, ""))
}
