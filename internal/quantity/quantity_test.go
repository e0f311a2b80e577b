package quantity

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestOnlyAVastQuantityIsRefusedAndItsFieldIsNamed(t *testing.T) {
	overhead := func(cpu string) string { return `{"spec": {"overhead": {"cpu": ` + cpu + `}}}` }
	const cpu = "spec.overhead.cpu"
	for name, tc := range map[string]struct{ pod, wantField string }{
		"an amount":                   {overhead(`"1500m"`), ""},
		"one at both limits":          {overhead(`"` + strings.Repeat("9", maxDigits) + `e-999"`), ""},
		"a vast exponent":             {overhead(`"1e1000"`), cpu},
		"a negative one":              {overhead(`"1E-999999999"`), cpu},
		"one with a plus":             {overhead(`"1.e+999999999"`), cpu},
		"one in a JSON number":        {overhead(`1e-999999999`), cpu},
		"one before a no-break space": {overhead("\"1e-999999999\u00a0\""), cpu},
		"a million digits":            {overhead(`"` + strings.Repeat("7", 1e6) + `Ki"`), cpu},
		"digits around a point":       {overhead(`"` + strings.Repeat("7", maxDigits) + `.7"`), cpu},
		"a field that is given twice": {overhead(`"1e-999999999", "cpu": "1"`), cpu},
		"a name with an escape":       {`{"sp\u0065c": {"overhead": {"cpu": "1e9999"}}}`, cpu},
		"a list, an inlined struct and pointers": {
			`{"spec": {"volumes": [{}, {"emptyDir": {"sizeLimit": "1e9999"}}]}}`, "spec.volumes[1].emptyDir.sizeLimit",
		},
		"a label that looks like one": {`{"metadata": {"labels": {"commit": "7e12345"}}}`, ""},
		"an unknown field":            {`{"spec": {"overheads": {"cpu": "1e9999"}}}`, ""},
		"JSON that is cut short":      {`{"spec": {"overhead": {"cpu": "1e9999`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var field string
			if err := Check([]byte(tc.pod), &v1.Pod{}); err != nil {
				field, _, _ = strings.Cut(err.Error(), ":")
				if len(err.Error()) > 400 {
					t.Errorf("the message has %d bytes", len(err.Error()))
				}
			}
			if field != tc.wantField {
				t.Errorf("it refuses %q, want %q", field, tc.wantField)
			}
		})
	}
}

func FuzzWhatPassesIsSmall(f *testing.F) {
	for _, seed := range []string{"1", "1e999", "1e-9999", "e9999", "-.5E+0009999 ", "123456789012345678901234567890Ei"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var q resource.Quantity
		value := fmt.Appendf(nil, `"%s"`, text)
		if Check(value, &q) != nil || q.UnmarshalJSON(value) != nil {
			return
		}
		if d := q.AsDec(); d.UnscaledBig().BitLen() > 4000 || max(d.Scale(), -d.Scale()) > 1100 {
			t.Errorf("%q has passed", text)
		}
	})
}
