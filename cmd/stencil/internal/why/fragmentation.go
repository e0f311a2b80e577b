package why

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/hami"
)

// maxMoves bounds the moves that are listed without -o wide.
const maxMoves = 8

// fragmentation is a [verdict.Fragmentation] as "-o json" has it.
type fragmentation struct {
	Free            resource.Quantity `json:"free"`
	Needed          resource.Quantity `json:"needed"`
	Nodes           int               `json:"nodes"`
	Moves           []move            `json:"moves,omitempty"`
	WaitingIsBetter bool              `json:"waitingIsBetter,omitempty"`
}

type move struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	From      string `json:"from"`
	To        string `json:"to"`
	Hindrance string `json:"hindrance,omitempty"`
}

// explainFragmentation adds that the GPUs which a pod lacks are free but scattered, if they are.
func (t *trial) explainFragmentation(e *explanation, pod *v1.Pod) {
	f, scattered := t.sim.Fragmentation(pod)
	if !scattered {
		return
	}
	e.Fragmentation = &fragmentation{Free: f.Free, Needed: f.Needed, Nodes: f.Nodes, WaitingIsBetter: f.WaitingIsBetter}
	for _, m := range f.Moves {
		e.Fragmentation.Moves = append(e.Fragmentation.Moves, move{m.Pod.Namespace, m.Pod.Name, m.From, m.To, m.Hindrance})
	}
	e.Causes = append(e.Causes, cause{Reason: reasonFragmented, Message: fmt.Sprintf("enough GPUs are free, but scattered: it needs %s, and %s are free on %s",
		term.Amount(hami.ResourceCount, f.Needed), term.Amount(hami.ResourceCount, f.Free), term.Count(f.Nodes, "node"))})
}

func printMoves(page *term.Page, f *fragmentation, wide bool) {
	if len(f.Moves) == 0 {
		page.Heading(term.Bold, "No moves were found that would make room")
		return
	}
	page.Heading(term.Bold, term.Count(len(f.Moves), "move")+" would make room")
	shown := f.Moves
	if !wide {
		shown = shown[:min(len(shown), maxMoves)]
	}
	for _, m := range shown {
		page.Item(1, m.Namespace+"/"+m.Pod+":", "from "+m.From+" to "+m.To)
	}
	if more := len(f.Moves) - len(shown); more > 0 {
		page.Text(1, "and %s, which -o wide lists", term.Count(more, "more move"))
	}
	printHindrances(page, f)
}

// printHindrances names each once, since most moves share theirs.
func printHindrances(page *term.Page, f *fragmentation) {
	var order []string
	pods := map[string][]string{}
	for _, m := range f.Moves {
		if m.Hindrance != "" && !slices.Contains(order, m.Hindrance) {
			order = append(order, m.Hindrance)
		}
		pods[m.Hindrance] = append(pods[m.Hindrance], m.Namespace+"/"+m.Pod)
	}
	for _, hindrance := range order {
		page.Text(1, "Stencil will not move %s: %s.", term.List(pods[hindrance], 3), hindrance)
	}
	switch {
	case f.WaitingIsBetter:
		page.Text(1, "For now, waiting costs less than the work that the moves would lose.")
	case len(order) == 0:
		page.Text(1, "Stencil may make them, unless the pod's preemptionPolicy is Never.")
	}
}
