package timeline

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	clocktesting "k8s.io/utils/clock/testing"
)

func run(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	cmd := Command(clocktesting.NewFakePassiveClock(epoch))
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func TestTheCommandPrintsATableAndDrawsAChart(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "waits.svg")
	out, err := run(t, "--synthetic=gangs", "--first=40", "--layout=own,shared", "--knowledge=guesses", "--chart", chart)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`^gangs: 40 jobs over`, `^Synthetic: `, `^gangs, one cluster, estimates 1 to 5 times too long$`,
		`jobs +stencil +fcfs +skipping +easy +shortest$`, `^ +All +40( +\S+ / \S+ / \S+){5}$`, `^ +Above 32 GPUs `, `^ +Tenant a `,
	} {
		if !regexp.MustCompile("(?m)" + want).MatchString(out) {
			t.Errorf("no line matches %q in:\n%s", want, out)
		}
	}
	svg, err := os.ReadFile(chart)
	if bars := strings.Count(string(svg), ">stencil<"); err != nil || bars != 8 {
		t.Errorf("the chart has %d bars of Stencil's and error %v, want 4 for each layout", bars, err)
	}
}

func TestTheCommandRefusesWhatItCannotReplay(t *testing.T) {
	for args, want := range map[string]string{
		"--layout=own":                          "at least one of the flags",
		"--synthetic=web":                       `the mix "web" is none of ["gangs" "hpc"]`,
		"--synthetic=hpc --policies=lottery":    `--policies: "lottery" is none of`,
		"--synthetic=hpc --knowledge=requested": "hpc has no requested times",
		"--swf=log.swf --chart=log.swf":         "--chart: log.swf does not end in .svg",
		"--swf=log.swf --chart=lost/c.svg":      "--chart: there is no folder lost",
		"--swf=log.swf --node-gpus=0":           "--node-gpus is 0",
	} {
		if _, err := run(t, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want %q in it", args, err, want)
		}
	}
}

func TestTheReportOfATinyLogIsReadable(t *testing.T) {
	const tail = " -1 -1 1 -1 -1 1 1 1 -1 -1 -1 -1 -1\n"
	log := filepath.Join(t.TempDir(), "log.swf")
	if err := os.WriteFile(log, []byte("; MaxProcs: 1\n1 0 0 1 1"+tail+"2 90 0 1 1"+tail), 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := run(t, "--swf", log, "--forecast=1")
	for _, want := range []string{"2 jobs over 1m30s, which need <0.001 GPU hours", "forecasts for all of the jobs"} {
		if err != nil || !strings.Contains(out, want) {
			t.Errorf("got error %v, want %q in:\n%s", err, want, out)
		}
	}
}
