package trace

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const (
	phillyText = `timestamp,duration,num_gpus,gpu_time,cluster
2017-10-09 07:01:55,66.0,12,792.0,a
2017-10-09 07:00:00,2951.0,1,2951.0,b
`
	heliosText = `# per-VC pool sizes (nodes, 8 GPU/node): a=2, b=1
job_id,tenant,submit_time,num_chips,duration_s
1,b,5000000,1,2951.0
2,a,120000000,16,66.0
`
	swfText = `; MaxProcs: 24
1 5 0 2951 1 -1 -1 1 3600 -1 1 1 1 -1 -1 -1 -1 -1
2 120 0 66 -1 -1 -1 16 -1 -1 1 1 1 -1 -1 -1 -1 -1
`
)

func philly(path string) (*History, error) { return ReadPhilly(path, Sizes{"a": 2, "b": 1}) }
func helios(path string) (*History, error) { return ReadHelios(path, nil) }
func swf(path string) (*History, error)    { return ReadSWF(path, nil, DefaultNodeGPUs) }

func TestEachFormatGivesItsJobsAlsoFromASpreadsheet(t *testing.T) {
	jobs := func(first, second string, requested time.Duration) []Job {
		return []Job{
			{Tenant: first, GPUs: 1, Duration: 2951 * time.Second, Requested: requested},
			{Tenant: second, GPUs: 16, Arrival: 115 * time.Second, Duration: 66 * time.Second},
		}
	}
	for format, tc := range map[string]struct {
		read      func(string) (*History, error)
		text      string
		separator string
		wantNodes Sizes
		wantJobs  []Job
	}{
		"Philly": {philly, phillyText, ",", Sizes{"a": 2, "b": 1}, jobs("b", "a", 0)},
		"Helios": {helios, heliosText, ",", Sizes{"a": 2, "b": 1}, jobs("b", "a", 0)},
		"SWF":    {swf, swfText, " ", Sizes{SWFTenant: 3}, jobs(SWFTenant, SWFTenant, time.Hour)},
	} {
		for form, text := range map[string]string{
			"clean":                  tc.text,
			"with a BOM and CRLF":    "\ufeff" + strings.ReplaceAll(tc.text, "\n", "\r\n"),
			"with commas":            strings.ReplaceAll(tc.text, tc.separator, ","),
			"with tabs":              strings.ReplaceAll(tc.text, tc.separator, "\t"),
			"with semicolons":        strings.ReplaceAll(tc.text, tc.separator, ";"),
			"with no decimals":       strings.ReplaceAll(tc.text, ".0", ""),
			"with empty rows":        tc.text + ",,,,\n\n",
			"with every cell quoted": `"` + strings.NewReplacer(tc.separator, `","`, "\n", "\"\n\"").Replace(tc.text) + `"`,
		} {
			t.Run(format+" "+form, func(t *testing.T) {
				got, err := tc.read(write(t, text))
				if err != nil {
					t.Fatal(err)
				}
				if diff := cmp.Diff(tc.wantJobs, got.Jobs) + cmp.Diff(tc.wantNodes, got.Nodes); diff != "" {
					t.Errorf("-want +got:\n%s", diff)
				}
			})
		}
	}
}

func TestAMalformedHistoryNamesItsFileAndLine(t *testing.T) {
	const swfTail = " -1 -1 1 -1 -1 1 1 1 -1 -1 -1 -1 -1\n"
	for name, tc := range map[string]struct {
		read       func(string) (*History, error)
		text, want string
	}{
		"a date with the year last":    {philly, phillyText + "10/9/2017 7:01:55,1,1,1,a\n", "t.csv:4: timestamp: want a time with the year first"},
		"a negative duration":          {philly, phillyText + "2017-10-09 07:00:00,-5,1,1,a\n", "t.csv:4: duration"},
		"a tenant turned into a float": {philly, phillyText + "2017-10-09 07:00:00,5,1,1,6.21E+12\n", `t.csv:4: cluster: "6.21E+12"`},
		"a time that has lost digits":  {helios, heliosText + "3,a,5.84E+09,1,1\n", `t.csv:5: submit_time: "5.84E+09" has been rounded by the cell's format`},
		"the same in a log":            {swf, swfText + "3 1.28E+08 0 1 1" + swfTail, `t.csv:4: field 2 (submit time): "1.28E+08" has been rounded`},
		"a compressed file":            {swf, gzipMagic + "\x08", "t.csv: compressed with gzip"},
		"nodes for an unknown tenant":  {philly, strings.Replace(phillyText, ",b\n", ",c\n", 1), `the tenant "b", which has no job; the tenants are: a, c`},
		"no sizes of the tenants":      {helios, strings.Replace(heliosText, "pool sizes", "", 1), "t.csv: no line such as"},
		"a short line":                 {swf, swfText + "3 7 0 1\n", "t.csv:4: want 18 fields, not 4"},
		"a run time that is no number": {swf, swfText + "3 7 0 NaN 1" + swfTail, "t.csv:4: field 4 (run time)"},
		"an unknown submit time":       {swf, swfText + "3 -1 0 1 1" + swfTail, "t.csv:4: field 2 (submit time)"},
		"no size of the cluster":       {swf, strings.Replace(swfText, "MaxProcs", "Note", 1), "MaxProcs"},
		"no job that can run":          {swf, "; MaxProcs: 8\n1 0 0 -1 1" + swfTail, "t.csv: no job is left"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := tc.read(write(t, tc.text)); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got error %v, want %q in it", err, tc.want)
			}
		})
	}
}

func TestALogKeepsTheSizeOfItsMachine(t *testing.T) {
	for processors, want := range map[string][2]int{"4": {1, 4}, "30": {15, 2}, "32": {4, 8}} {
		h, err := swf(write(t, strings.Replace(swfText, "24", processors, 1)))
		if err != nil {
			t.Fatal(err)
		}
		if got := [2]int{h.Nodes.Total(), h.NodeGPUs}; got != want {
			t.Errorf("MaxProcs %s: got nodes and their size %v, want %v", processors, got, want)
		}
	}
}

func TestPhillySaysWhatItLeavesOut(t *testing.T) {
	path := write(t, phillyText+`2017-09-30 23:59:59,1,1,1,a
2017-12-01 00:00:00,1,1,1,a
2017-10-09 07:00:00,0,1,0,a
2017-10-09 07:00:00,1,1,1,c
2017-10-09 07:00:00,1,16,16,b
`)
	if err := os.WriteFile(filepath.Join(filepath.Dir(path), "philly_vc.csv"), []byte("vc,node num\na,8\nb,4\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := ReadPhilly(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"Each tenant has a quarter of its real nodes.",
		"Jobs left out, since they came before October or after November 2017: 2.",
		"Jobs left out, since they used no GPU or no time: 1.",
		"Jobs left out, since their tenant has no nodes: 1.",
		"Jobs left out, since they are larger than their tenant's nodes: 1.",
		"Jobs of several nodes that were rounded up to whole ones: 1.",
	}
	if diff := cmp.Diff(want, got.Notes) + cmp.Diff(Sizes{"a": 2, "b": 1}, got.Nodes); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAMixFollowsItsSeedAndHasItsLoad(t *testing.T) {
	for _, mix := range Mixes {
		t.Run(mix.Name, func(t *testing.T) {
			draw := func(seed uint64) *History {
				h, err := mix.Draw(rand.New(rand.NewPCG(seed, 0)))
				if err != nil {
					t.Fatal(err)
				}
				return h
			}
			h := draw(1)
			if same, other := cmp.Equal(h, draw(1)), h.GPUSeconds() == draw(2).GPUSeconds(); !same || other {
				t.Errorf("equal with the same seed: %t, and with another: %t", same, other)
			}
			load := h.GPUSeconds() / h.Jobs[len(h.Jobs)-1].Arrival.Seconds() / float64(h.Nodes.Total()*h.NodeGPUs)
			if load < mix.load || load > mix.load+0.05 {
				t.Errorf("got a load of %.3f, want about %.2f", load, mix.load)
			}
		})
	}
}
