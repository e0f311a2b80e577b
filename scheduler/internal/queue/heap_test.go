package queue

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type number struct{ value, index int }

func (n *number) place() *int { return &n.index }

func TestHeapKeepsTheLeastOnTop(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := heap[*number]{before: func(a, b *number) bool { return a.value < b.value }}
		var all []*number
		value := rapid.IntRange(0, 20)
		pick := func(t *rapid.T) int {
			if len(all) == 0 {
				t.Skip("empty")
			}
			return rapid.IntRange(0, len(all)-1).Draw(t, "element")
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				all = append(all, &number{value: value.Draw(t, "value")})
				h.push(all[len(all)-1])
			},
			"push in order": func(*rapid.T) {
				last := &number{}
				for _, n := range all {
					last.value = max(last.value, n.value)
				}
				all = append(all, last)
				h.push(last)
			},
			"remove the first": func(t *rapid.T) {
				if len(all) == 0 {
					t.Skip("empty")
				}
				first := h.items[0]
				h.remove(first)
				all = slices.DeleteFunc(all, func(n *number) bool { return n == first })
			},
			"remove": func(t *rapid.T) {
				i := pick(t)
				h.remove(all[i])
				all = slices.Delete(all, i, i+1)
			},
			"change": func(t *rapid.T) {
				n := all[pick(t)]
				n.value = value.Draw(t, "value")
				h.fix(n)
			},
			"": func(t *rapid.T) {
				if len(h.items) != len(all) {
					t.Fatalf("the heap has %d elements, want %d", len(h.items), len(all))
				}
				for _, n := range all {
					if h.items[h.find(n)] != n || n.value < h.items[0].value {
						t.Fatalf("%d is out of place under %d", n.value, h.items[0].value)
					}
				}
			},
		})
	})
}
