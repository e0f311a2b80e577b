package resources

import (
	"maps"
	"math"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestAQuantityBecomesAnIntegerAndIsWrittenBackAsUsersWould(t *testing.T) {
	for _, c := range []struct {
		name     Name
		quantity string
		amount   int64
		text     string
	}{
		{CPU, "0.5", 500, "500m cpu"},
		{CPU, "100u", 1, "1m cpu"},
		{Memory, "2048Mi", 2 << 30, "2Gi memory"},
		{Memory, "1G", 1e9, "1G memory"},
		{GPUMemory, "1048576", 1 << 20, "1048576 nvidia.com/gpumem"},
		{Memory, "1e30", MaxAmount, "1Ei memory"},
		{CPU, "1E", MaxAmount, "1152921504606846976m cpu"},
	} {
		amount := AmountsOf(v1.ResourceList{c.name.Value(): resource.MustParse(c.quantity)})[c.name]
		if text := (Scalar{c.name, amount}).String(); amount != c.amount || text != c.text {
			t.Errorf("%s gives %d and %q, want %d and %q", c.quantity, amount, text, c.amount, c.text)
		}
	}
}

func TestADemandIsSortedAndHasNoZeros(t *testing.T) {
	d := Amounts{Pods: 1, Storage: 0, Memory: 1 << 30, CPU: 2000}.Demand()
	if got := d.String(); got != "cpu:2,memory:1Gi,pods:1" || d.Of(CPU) != 2000 || d.Of(Storage) != 0 {
		t.Errorf("the demand is %s", got)
	}
	if got := (Amounts{CPU: 0}).Demand().String(); got != "none" {
		t.Errorf("an empty demand is %q", got)
	}
}

func TestArithmeticLeavesNoZerosBehind(t *testing.T) {
	a := Amounts{CPU: 6, Memory: 5}
	a.Add(Demand{{CPU, 2}, {Pods, 1}}, -3)
	for name, c := range map[string]struct{ got, want Amounts }{
		"Add":    {a, Amounts{Memory: 5, Pods: -3}},
		"Times":  {a.Demand().Times(-1), Amounts{Memory: -5, Pods: 3}},
		"Beyond": {Amounts{CPU: 5, Memory: 5, Pods: 5}.Beyond(Amounts{CPU: 2, Memory: 5, Storage: 1}), Amounts{CPU: 3, Pods: 5}},
		"List":   {AmountsOf(Amounts{CPU: 1500, Memory: 7}.List()), Amounts{CPU: 1500, Memory: 7}},
	} {
		if !maps.Equal(c.got, c.want) {
			t.Errorf("%s gives %s, want %s", name, c.got.Demand(), c.want.Demand())
		}
	}
}

func TestAProductIsCutOffBeforeItOverflows(t *testing.T) {
	for _, c := range [][4]int64{{1, 2, 3, 7}, {1, MaxAmount, 0, 1}, {MaxAmount, 1, 1, MaxAmount}, {1, MaxAmount, math.MaxInt32, MaxAmount}} {
		if got := AddTimes(c[0], c[1], int(c[2])); got != c[3] {
			t.Errorf("%d + %d×%d gives %d, want %d", c[0], c[1], c[2], got, c[3])
		}
	}
}

func TestListsAreTheSameHoweverTheyAreSpelt(t *testing.T) {
	cpu := func(quantity string) v1.ResourceList {
		return v1.ResourceList{v1.ResourceCPU: resource.MustParse(quantity)}
	}
	if !Same(cpu("1"), cpu("1000m")) || !Same(nil, v1.ResourceList{}) {
		t.Error("equal lists differ")
	}
	if Same(cpu("1"), cpu("2")) || Same(nil, cpu("1")) {
		t.Error("different lists are the same")
	}
}
