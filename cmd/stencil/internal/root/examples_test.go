package root

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	// call matches the arguments of a call of the program, up to the shell's own syntax.
	call = regexp.MustCompile(`(?m)(?:^|\| )(?:bin/)?stencil ([^|>#&\n]*)`)
)

// The generated reference holds the examples of every help, so they are covered too.
func TestEveryCommandLineInTheManualIsValid(t *testing.T) {
	found := 0
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		pages, _ := filepath.Glob("../../../../" + pattern) // the patterns are valid
		for _, page := range pages {
			text, err := os.ReadFile(page)
			if err != nil {
				t.Fatal(err)
			}
			for _, block := range shellBlock.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\\\n", ""), -1) {
				for _, line := range call.FindAllStringSubmatch(block[1], -1) {
					if found++; !parses(strings.Fields(line[1])) {
						t.Errorf("%s: stencil %s", filepath.Base(page), line[1])
					}
				}
			}
		}
	}
	if found == 0 {
		t.Error("found no command lines")
	}
}

func parses(args []string) bool {
	cmd, rest, err := New(&cli.Env{Cluster: kube.NewFlags(), Program: "stencil"}).Find(args)
	if err != nil || cmd.ParseFlags(rest) != nil {
		return false
	}
	if cmd.HasSubCommands() {
		return cmd.Flags().NArg() == 0
	}
	return cmd.ValidateArgs(cmd.Flags().Args()) == nil
}
