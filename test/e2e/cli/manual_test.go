package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// TestEveryCommandInTheManualRuns gives each line of each sh block to bash, page
// by page, in a folder that looks like a checkout, against one sandbox. A line
// passes with exit code 0, or with 3, which is a check's "no".
//
// A page has three ways to make its commands run:
//   - use what testdata/manual holds, and the objects that its cluster.yaml makes;
//   - show a file in a yaml block whose first line is a comment with its name, such as "# queue.yaml";
//   - put "<!-- not run: REASON -->" on the line before a block.
func TestEveryCommandInTheManualRuns(t *testing.T) {
	m := newManual(t)
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		pages, _ := filepath.Glob(filepath.Join(m.root, pattern)) // The patterns are valid.
		for _, page := range pages {
			t.Run(filepath.Base(page), func(t *testing.T) { m.runPage(t, page) })
		}
	}
	if len(m.ran) == 0 {
		t.Error("found no commands")
	}
}

// standIns replace the commands that would take minutes, or take the sandbox
// away from the next. Each still checks the command's words and flags.
var standIns = []struct{ command, instead string }{
	{`^make `, `make -s -n -C "$$ROOT" `},
	{`^go install `, `go -C "$$ROOT" list `},
	{`^go tool pprof .*`, `true`}, // It needs the profiles of a full benchmark.
	// The packages bench, sandbox and replay beside this one run these at a small size.
	{`(stencil-sandbox bench.*)`, `$1 --list`},
	{`(stencil-sandbox (up|demo|replay).*)`, `$1 --help`},
	// The package install runs these, and the package admission the webhook.
	{`^helm (install|upgrade) (.*?)( --reuse-values)?( --set.*)?$`, `helm template $2$4`},
	{`^(helm uninstall .*)`, `$1 --ignore-not-found`},
	{`^kubectl apply (--server-side )?(-k .*)`, `kubectl create $2 --dry-run=client`},
	{`^(kubectl delete -k .*)`, `$1 --dry-run=client`},
	{`^(stencil policies enable .*--webhook-url .*)`, `$1 --dry-run`},

	{`^(stencil policies disable)$`, `$1 && stencil policies enable`},
	{`^(stencil namespace disable .*--wait).*`, `{ $1 --timeout 1ms || test $$? = 3; } && stencil namespace enable team-a`},
	{`^(stencil namespace disable .*)`, `$1 && stencil namespace enable team-a`},
	{`(kubectl apply .*-f deploy/examples/?)$`, `$1 --dry-run=server`},
	{`(kubectl create namespace \S+)$`, `$1 --dry-run=client`},
	{`(-address[ =]):\d+`, `${1}127.0.0.1:0`},
	{`(completion fish) \| source`, `$1`},
}

// endless matches the commands that run until they are interrupted, and begun what they print once they work.
var (
	endless = regexp.MustCompile(`^(bin/|kubectl )?stencil (run|events)\b|^kubectl get .* (-w|--watch)\b`)
	begun   = regexp.MustCompile(`Watching |Caches are in sync|^NAME `)

	block    = regexp.MustCompile("(?s)(<!-- not run: [^>]+ -->\\s*)?```(\\w*)\n(.*?)```")
	fileName = regexp.MustCompile(`\A# ([\w-]+\.yaml)\n`)
	comment  = regexp.MustCompile(`(^|\s+)#.*`)
)

type manual struct {
	root, dir string
	env       []string
	ran       map[string]bool
}

func newManual(t *testing.T) *manual {
	sb := harness.Start(t, sandbox.Options{Nodes: 2})
	root, err := filepath.Abs("../../..")
	must(t, err)
	m := &manual{root: root, dir: t.TempDir(), ran: map[string]bool{}}
	bin := installPrograms(t)
	must(t, errors.Join(
		os.CopyFS(m.dir, os.DirFS("testdata/manual")),
		os.CopyFS(filepath.Join(m.dir, "deploy"), os.DirFS(filepath.Join(root, "deploy"))),
		os.Symlink(filepath.Join("deploy", "chart"), filepath.Join(m.dir, "chart")),
		os.Symlink(bin, filepath.Join(m.dir, "bin")),
		os.Symlink(harness.Build(t).Sandbox, filepath.Join(bin, "stencil-sandbox")),
		os.Symlink(harness.Helm(t), filepath.Join(bin, "helm")),
	))
	m.env = append(os.Environ(), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"), "KUBECONFIG="+sb.Kubeconfig, "ROOT="+root, "MAKEFLAGS=", "GORACE="+quickExit)
	harness.Run(t, m.shell(t.Context(), "kubectl apply -f cluster.yaml")).Must(t)
	sb.WaitForPods(t, "team-a", "app=db", 1, harness.Bound)
	return m
}

func (m *manual) shell(ctx context.Context, line string) *exec.Cmd {
	cmd := sandbox.Command(ctx, "bash", "-o", "pipefail", "-c", line)
	cmd.Dir, cmd.Env = m.dir, m.env
	return cmd
}

func (m *manual) runPage(t *testing.T, page string) {
	text, err := os.ReadFile(page)
	must(t, err)
	for _, b := range block.FindAllStringSubmatch(string(text), -1) {
		excuse, language, body := b[1], b[2], b[3]
		if name := fileName.FindStringSubmatch(body); name != nil && language == "yaml" {
			must(t, os.WriteFile(filepath.Join(m.dir, name[1]), []byte(body), 0o600))
		}
		if language != "sh" || excuse != "" {
			continue
		}
		for line := range strings.Lines(strings.ReplaceAll(body, "\\\n", "")) {
			if line = strings.Join(strings.Fields(comment.ReplaceAllString(line, "")), " "); line != "" && !m.ran[line] {
				m.ran[line] = true
				m.run(t, line)
			}
		}
	}
}

func (m *manual) run(t *testing.T, line string) {
	for _, s := range standIns {
		line = regexp.MustCompile(s.command).ReplaceAllString(line, s.instead)
	}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Timeout)
	defer cancel()
	defer func(began time.Time) { t.Logf("%.1fs: %s", time.Since(began).Seconds(), line) }(time.Now())
	var result harness.Result
	if endless.MatchString(line) && !strings.Contains(line, "--watch=false") {
		job := harness.Background(t, m.shell(ctx, "exec "+line))
		harness.Eventually(t, line+" has begun", func(context.Context) error {
			if output := job.Stdout() + job.Stderr(); !begun.MatchString(output) && !strings.Contains(output, "error:") {
				return fmt.Errorf("it has printed %q", output)
			}
			return nil
		})
		_ = job.Cmd.Process.Signal(os.Interrupt) // It may have failed already.
		if result = job.Wait(t); strings.HasPrefix(line, "kubectl get") && result.Stdout != "" {
			return // kubectl dies of the signal.
		}
	} else {
		result = harness.Run(t, m.shell(ctx, line))
	}
	if result.ExitCode != 0 && result.ExitCode != 3 {
		t.Errorf("%s: exit code %d\n%s", line, result.ExitCode, result.Stderr)
	}
}
