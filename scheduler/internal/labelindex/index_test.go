package labelindex

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

type object struct {
	namespace string
	labels    labels.Set
}

func (s Selection) matches(o object) bool {
	return (s.Namespace == AnyNamespace || s.Namespace == o.namespace) && s.Selector.Matches(o.labels)
}

func selecting(t *testing.T, namespace, text string) Selection {
	selector, err := labels.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return Selection{namespace, selector}
}

func TestEveryMatchIsFoundFromEitherSideUntilItIsRemoved(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var (
		objects    Objects[int]
		selectors  Selectors[int]
		all        []object
		selections []Selection
		removals   []func()
	)
	const count, removed = 300, 100
	for i := range count {
		o, requirements := object{pick("a", "b"), labels.Set{}}, []string(nil)
		for range random.IntN(4) {
			o.labels[pick("x", "y", "z")] = pick("", "1", "2")
			requirements = append(requirements, strings.ReplaceAll(pick("K=1", "K=", "K in (1,2)", "K notin (1)", "K", "!K"), "K", pick("x", "y", "z")))
		}
		s := selecting(t, pick("a", "b", AnyNamespace), strings.Join(requirements, ","))
		all, selections = append(all, o), append(selections, s)
		asObject, asSelector := objects.Add(i, o.namespace, o.labels), selectors.Add(i, s)
		removals = append(removals, func() { objects.Remove(asObject); selectors.Remove(asSelector) })
	}
	for _, i := range random.Perm(removed) {
		removals[i]()
	}
	for i := range count {
		in, of := slices.Sorted(objects.MaybeIn(selections[i])), slices.Sorted(selectors.MaybeOf(all[i].namespace, all[i].labels))
		if len(slices.Compact(slices.Clone(in))) != len(in) || slices.ContainsFunc(slices.Concat(in, of), func(j int) bool { return j < removed }) {
			t.Fatalf("for %d, an item comes twice or has been removed: %v, %v", i, in, of)
		}
		for j := removed; j < count; j++ {
			if selections[i].matches(all[j]) && !slices.Contains(in, j) || selections[j].matches(all[i]) && !slices.Contains(of, j) {
				t.Fatalf("a match is missing between %v and %v, or %v and %v", selections[i], all[j], selections[j], all[i])
			}
		}
	}
	for _, remove := range removals[removed:] {
		remove()
	}
	if left := len(objects.postings) + len(selectors.postings); left > 0 {
		t.Errorf("%d lists are left in an empty index", left)
	}
}

func TestALabelThatAllShareDoesNotWidenALookup(t *testing.T) {
	var (
		objects   Objects[int]
		selectors Selectors[int]
	)
	own := func(i int) labels.Set { return labels.Set{"chart": "shop", "instance": fmt.Sprint(i)} }
	for i := range 1000 {
		objects.Add(i, "team", own(i))
		selectors.Add(i, Selection{"team", own(i).AsSelector()})
	}
	in, of := slices.Collect(objects.MaybeIn(Selection{"team", own(7).AsSelector()})), slices.Collect(selectors.MaybeOf("team", own(7)))
	if len(in) != 1 || len(of) > 2 {
		t.Errorf("the lookups yield %d objects and %d selectors, want 1 and at most 2", len(in), len(of))
	}
}
