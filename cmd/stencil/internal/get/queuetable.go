package get

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
)

const (
	// treeWidth is what the table fits, unless the terminal has more.
	treeWidth = 80
	// leastName is how much of a name stays beside the branches of a deep tree.
	leastName = 8
	// fairNames is the room for names below which the columns close up.
	fairNames = 18
)

// branch is a row of the tree: a queue, or one of its pools.
type branch struct {
	// lines is drawn before the name.
	lines string
	queue *queue
	pool  *pool
}

// branchesOf puts a queue at the top if its parent is not listed.
func branchesOf(items []*queue) (branches []branch) {
	below, listed := map[*queue][]branch{}, sets.New(items...)
	for _, q := range items {
		below[q.above] = append(below[q.above], branch{queue: q})
		for i := range q.Pools {
			below[q] = append(below[q], branch{queue: q, pool: &q.Pools[i]})
		}
	}
	var descend func(q *queue, indent string)
	descend = func(q *queue, indent string) {
		for i, b := range below[q] {
			fork, trunk := "├─ ", "│  "
			if i == len(below[q])-1 {
				fork, trunk = "└─ ", "   "
			}
			b.lines = indent + fork
			if branches = append(branches, b); b.pool == nil {
				descend(b.queue, indent+trunk)
			}
		}
	}
	for _, q := range items {
		if !listed.Has(q.above) {
			branches = append(branches, branch{queue: q})
			descend(q, "")
		}
	}
	return branches
}

func writeQueues(w io.Writer, items []*queue, wide bool) error {
	branches := branchesOf(items)
	if wide {
		rows := [][]string{{
			"NAME", "STATE", "PLACED", "WAITING", "ALLOCATED", "GUARANTEE", "BORROWED", "CAPABILITY",
			"NODES", "PARENT", "WEIGHT", "RECLAIM POLICY", "MIN RUNTIME", "PRIORITY CLASSES", "DEFRAGMENT",
		}}
		for _, b := range branches {
			rows = append(rows, b.wideRow())
		}
		return term.WriteTable(w, rows)
	}
	rows := [][]string{{"NAME", "STATE", "PLACED", "WAITING", "USED", "GUARANTEE", "BORROWED", "CAP"}}
	for _, b := range branches {
		rows = append(rows, b.row())
	}
	gap, room := fit(term.Widths(rows), max(treeWidth, term.Width(w)))
	for i, b := range branches {
		rows[i+1][0] = b.label(room)
	}
	return term.WriteColumns(w, rows, gap)
}

// fit returns the gap between the columns, and the room that this leaves the first.
func fit(columns []int, width int) (gap, room int) {
	for _, taken := range columns[1:] {
		width -= taken
	}
	switch gaps := len(columns) - 1; {
	case width-3*gaps >= columns[0]:
		return 3, columns[0]
	case width-2*gaps >= min(columns[0], fairNames):
		return 2, width - 2*gaps
	default:
		return 1, width - gaps
	}
}

// name is in ASCII, so that its width is known. That of a queue without an object can be any text.
func (b branch) name() string {
	name := b.queue.Name
	if b.pool != nil {
		name = "[" + b.pool.Name + "]"
	}
	quoted := strconv.QuoteToASCII(name)
	return quoted[1 : len(quoted)-1]
}

// label shortens the name, and then gives up the outer lines.
func (b branch) label(room int) string {
	name, lines := b.name(), []rune(b.lines)
	name = term.Shorten(name, max(room-len(lines), min(room-1, leastName)))
	if excess := len(lines) + utf8.RuneCountInString(name) - room; excess > 0 {
		lines = append([]rune{'…'}, lines[excess+1:]...)
	}
	return string(lines) + name
}

func (b branch) state() string {
	switch q := b.queue; {
	case b.pool != nil:
		return "Pool"
	case q.State != "Open":
		return q.State
	case slices.Contains(q.Reasons, v1alpha1.QueueOverCapability):
		return "OverCap"
	case slices.Contains(q.Reasons, v1alpha1.ReasonParentTooSmall):
		return "Scaled"
	default:
		return q.State
	}
}

func (b branch) row() []string {
	const absent = "-"
	q := b.queue
	a, shown, placed, waiting := &q.amounts, q.shown, term.Brief(q.Placed), term.Brief(q.Waiting)
	if p := b.pool; p != nil {
		a, placed, waiting = &p.amounts, absent, absent
		if _, bound := a.bounds()[shown]; !bound {
			shown = tightest(a.Allocated, a.bounds())
		}
	}
	cell := func(list v1.ResourceList) string {
		if amount, ok := list[shown]; ok {
			return term.Compact(shown, amount)
		}
		return absent
	}
	used := absent
	if shown != "" {
		used = term.Compact(shown, a.Allocated[shown]) + " " + unitOf(shown)
	}
	return []string{b.lines + b.name(), b.state(), placed, waiting, used, cell(a.EffectiveGuarantee), cell(a.Borrowed), cell(a.Capability)}
}

func (b branch) wideRow() []string {
	q := b.queue
	row := func(placed, waiting string, a *amounts, rest ...string) []string {
		return append([]string{
			b.lines + b.name(), b.state(), placed, waiting, describe(a.Allocated), describe(a.EffectiveGuarantee), describe(a.Borrowed), describe(a.Capability),
		}, rest...)
	}
	if p := b.pool; p != nil {
		return row(none, none, &p.amounts, cmp.Or(queuetree.Selector(&p.NodeSelector).String(), "<all>"), none, none, none, none, none, none)
	}
	classes := "<any>"
	if q.PriorityClasses != nil {
		classes = cmp.Or(strings.Join(q.PriorityClasses, ","), none)
	}
	return row(term.Number(q.Placed), term.Number(q.Waiting), &q.amounts,
		"<all>", cmp.Or(q.Parent, none), strconv.Itoa(int(q.Weight)), string(q.ReclaimPolicy), q.MinRuntime.Duration.String(), classes, strconv.FormatBool(q.Defragment))
}
