package bench

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

var score = results.Metric{Name: "score", Label: "Score"}

// execute runs the command on made-up scenarios, and returns what ran, in order.
func execute(t *testing.T, dir string, args ...string) (ran string, err error) {
	t.Helper()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var log []string
	contender := func(name string, once bool, err error) Contender {
		return Contender{Name: name, Once: once, Run: func(context.Context, Profiles) (results.Sample, error) {
			log = append(log, name)
			if errors.Is(err, context.Canceled) {
				interrupt()
			}
			return results.Sample{score.Name: 1}, err
		}}
	}
	metrics := []results.Metric{score}
	command := Command(func(Settings) []Scenario {
		return []Scenario{{
			Name: "good-main", Metrics: metrics, Rounds: 3, QuickRounds: 1,
			Contenders: []Contender{contender("a", false, nil), contender("b", false, nil), contender("slow", true, nil)},
			Targets:    []results.Target{{Metric: score, Contender: "a", Bound: results.AtLeast, Limit: 2}},
		}, {
			Name: "good-shared", Metrics: metrics, Rounds: 2, Contenders: []Contender{contender("c", false, nil)},
			Teardown: func() { log = append(log, "teardown") },
		}, {
			Name: "failing", Metrics: metrics, Rounds: 2,
			Contenders: []Contender{contender("broken", false, errors.New("no pod was placed")), contender("d", false, nil)},
		}, {
			Name: "large", Group: "suite", OnRequest: true, Metrics: metrics, Rounds: 1, Contenders: []Contender{contender("slow", false, nil)},
		}, {
			Name: "gated", Group: "suite", LeftOut: "needs a gate",
		}, {
			Name: "interrupted", Metrics: metrics, Rounds: 2, Contenders: []Contender{contender("stop", false, context.Canceled)},
		}}
	})
	command.SetArgs(append(args, "--out", dir))
	command.SetOut(io.Discard)
	command.SetErr(io.Discard)
	err = command.ExecuteContext(ctx)
	return strings.Join(log, " "), err
}

func TestCommand(t *testing.T) {
	for name, tc := range map[string]struct{ args, wantRan, wantErr string }{
		"rounds alternate, and a missed target is no error": {args: "--scenarios good-main", wantRan: "a b slow b a a b"},
		"repeats apply to every contender":                  {args: "--scenarios good-main --repeats 2", wantRan: "a b slow slow b a"},
		"a quick run has fewer scenarios and rounds":        {args: "--quick", wantRan: "a b slow"},
		"a quick run includes a scenario asked for":         {args: "--quick --scenarios good-shared", wantRan: "c teardown"},
		"patterns pick scenarios and contenders":            {args: "--scenarios good-* --contenders b,c", wantRan: "b b b c c teardown"},
		"a scenario with no contender left is left out":     {args: "--contenders slow", wantRan: "slow"},
		"a group picks its scenarios, on request or not":    {args: "--scenarios suite", wantRan: "slow"},
		"asking only for what is left out gives the reason": {args: "--scenarios gated", wantErr: "needs a gate\n- gated"},
		"listing runs nothing":                              {args: "--list"},
		"a failure ends only its own contender":             {args: "--scenarios failing", wantRan: "broken d d", wantErr: "1 of the runs failed"},
		"an unknown scenario is named":                      {args: "--scenarios good-main,goo", wantErr: `--scenarios: "goo" matches none of failing, good-main`},
		"a contender of another scenario is named":          {args: "--scenarios failing --contenders a", wantErr: `--contenders: "a" matches none of broken, d`},
		"a malformed pattern is named":                      {args: "--scenarios [", wantErr: `"[" matches none`},
		"too few nodes are refused":                         {args: "--nodes 0", wantErr: "--nodes is 0"},
		"more pods than fit are refused":                    {args: "--nodes 100 --pods 5000", wantErr: "from 40 to 2000"},
		"a negative window is refused":                      {args: "--window -1s", wantErr: "--window is -1s"},
	} {
		t.Run(name, func(t *testing.T) {
			ran, err := execute(t, t.TempDir(), strings.Fields(tc.args)...)
			if ran != tc.wantRan {
				t.Errorf("ran %q, want %q", ran, tc.wantRan)
			}
			if (err == nil) != (tc.wantErr == "") || err != nil && !strings.Contains(err.Error(), tc.wantErr) {
				t.Errorf("got error %v, want %q", err, tc.wantErr)
			}
		})
	}
}

func TestAnInterruptionKeepsTheScenariosBeforeIt(t *testing.T) {
	dir := t.TempDir()
	_, err := execute(t, dir, "--scenarios", "good-main,gated,interrupted", "--nodes", "100")
	if err == nil || !strings.Contains(err.Error(), "after 1 of 2") {
		t.Errorf("got error %v, want an interruption after 1 of 2 scenarios", err)
	}
	saved, err := os.ReadFile(filepath.Join(dir, "results.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"`bench --nodes=100 --scenarios='good-main,gated,interrupted'`", "this run had 100 and 200", "**missed**", "needs a gate\n- gated"} {
		if !strings.Contains(string(saved), want) {
			t.Errorf("no %q in:\n%s", want, saved)
		}
	}
}
