package trace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "t.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestASpreadsheetsFileReadsLikeACleanOne(t *testing.T) {
	const clean = "sn,cpu_milli,memory_mib,gpu,model\na,32000,262144,0,\nb,64000,1024,8,T4\n"
	want := []Node{
		{Name: "a", Resources: Resources{32000, 262144, 0}},
		{Name: "b", Resources: Resources{64000, 1024, 8}, Model: "T4"},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":                     clean,
		"with a byte order mark":    "\ufeff" + clean,
		"with CRLF":                 strings.ReplaceAll(clean, "\n", "\r\n"),
		"with CR":                   strings.ReplaceAll(clean, "\n", "\r"),
		"with semicolons":           strings.ReplaceAll(clean, ",", ";"),
		"with Excel's sep line":     "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"as UTF-16 with tabs":       utf16,
		"with spaces around values": strings.ReplaceAll(clean, ",", " , "),
		"with empty rows":           strings.ReplaceAll(clean, "\n", "\n,,,,\n\n"),
		"with empty columns":        strings.ReplaceAll(clean, "\n", ",,\n"),
		"under a title":             "The \"big\" cluster\n\n" + clean,
		"without trailing empties":  strings.Replace(clean, "0,\n", "0\n", 1),
		"in another order and case": "Model,GPU,Note,SN,CPU Milli,Memory-MiB\n,0,x,a,32000,262144\nT4,8,,b,64000,1024",
		"with formatted numbers":    "sn,cpu_milli,memory_mib,gpu,model\na,\"32,000\",262 144,0.0,\nb,64000.00,1'024,8,T4\n",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := ReadNodes(write(t, text))
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("error %v, (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestPodsNameTheirModelsInAnyOrder(t *testing.T) {
	got, err := ReadPods(write(t, "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos\np,1,2,1,460,V100|T4 | V100,LS\nq,3,4,2,,,BE\n"))
	want := []Pod{
		{Name: "p", Resources: Resources{1, 2, 1}, GPUMilli: 460, Models: []string{"T4", "V100"}},
		{Name: "q", Resources: Resources{3, 4, 2}, GPUMilli: 1000},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, (-want +got):\n%s", err, diff)
	}
}

func TestAMalformedFileIsRefusedWithItsLine(t *testing.T) {
	const header = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n"
	for name, tc := range map[string]struct{ text, want string }{
		"an empty file":          {"", "t.csv:1: want a CSV header"},
		"a missing column":       {"title\nname;cpu_milli;num_gpu\n", "t.csv:2: want a CSV header with the columns name, cpu_milli, memory_mib, num_gpu; missing: memory_mib"},
		"a doubled column":       {"name,cpu_milli,memory_mib,num_gpu,NUM_GPU\np,1,1,1,2", "t.csv:2: num_gpu: the header on line 1 has two"},
		"no rows":                {header + ",,,\n", "t.csv: no pods below the header"},
		"a word for a number":    {header + "\np,1,1,0\nq,lots,1,0", `t.csv:4: cpu_milli: want a whole number from 0 to 1000000000 in plain digits, not "lots"`},
		"a negative number":      {header + "p,1,-1,0", `t.csv:2: memory_mib: want a whole number`},
		"a fraction":             {header + "p,1,1,0.5", `t.csv:2: num_gpu: want a whole number`},
		"an ambiguous number":    {header + "p,32.000,1,0", `not "32.000"`},
		"an ambiguous comma":     {strings.ReplaceAll(header, ",", ";") + "p;32,000;1;0", `not "32,000"`},
		"an overflow":            {header + "p,99999999999999999999,1,0", "t.csv:2: cpu_milli"},
		"a part of no GPU":       {header + "p,1,1,0,500", "t.csv:2: gpu_milli: asks for part of a GPU, but num_gpu is 0"},
		"more than a whole GPU":  {header + "p,1,1,1,1001", "t.csv:2: gpu_milli: want a whole number from 0 to 1000 "},
		"a short row":            {header + "p,1", "t.csv:2: memory_mib"},
		"a long row":             {header + "p,1,000,1,0,0,T4", "t.csv:2: 7 values, but the header has 6 columns"},
		"an open quote":          {header + "p,1,1,0\n\"q,1,1,0\nr,1,1,0\n", "t.csv:3: extraneous or missing \""},
		"a repeated name":        {header + "p,1,1,0\np,1,1,0", `t.csv:3: name: "p" is on line 2 already`},
		"a row of totals":        {header + "p,1,1,0\nTotal,1,1,0", `t.csv:3: name: "Total" is not a name`},
		"an escape in the model": {header + "p,1,1,1,1,\x1b[2J", `t.csv:2: gpu_spec: "\x1b[2J" is not a GPU model`},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := ReadPods(write(t, tc.text)); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got error %v, want one with %s", err, tc.want)
			}
		})
	}
}
