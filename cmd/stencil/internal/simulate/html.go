package simulate

import (
	"bufio"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/hami"
)

// maxRows bounds each table of the page.
const maxRows = 500

//go:embed page.html
var pageSource string

// pageView is what page.html shows. The template escapes all of its text.
type pageView struct {
	*report
	Verdict, SkippedLine string
	Usage                []usage
	Waiting, Others      []*workloadReport
	Zones                []*zone
	// Dense is set if there are too many nodes to name each on the map.
	Dense, HasCards bool
}

type zone struct {
	Name  string
	Nodes []tile
}

// tile is a node or a card on the map.
type tile struct {
	Name, Details string
	Share         float64
	// Closed is set for one that takes no new pod.
	Closed bool
	Cards  []tile
}

// Level is the tile's colour: 0 for empty, 1 to 4 by quarters, 5 for nearly full.
func (t tile) Level() int {
	if t.Share >= 0.95 {
		return 5
	}
	return int(math.Ceil(t.Share * 4))
}

func writePage(w io.Writer, r *report, result *run) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"number":  term.Number,
		"count":   term.Count,
		"text":    term.Safe,
		"percent": func(share float64) int { return int(math.Round(100 * min(share, 1))) },
		"shown":   func(rows int) int { return min(rows, maxRows) },
		"hidden":  func(rows int) int { return max(rows-maxRows, 0) },
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	v := pageView{report: r, Verdict: r.verdictLine(), SkippedLine: r.skippedLine(), Usage: r.usage(), Dense: r.Nodes > 120}
	for _, workload := range r.waitingFirst() {
		if workload.Waiting > 0 {
			v.Waiting = append(v.Waiting, workload)
		} else {
			v.Others = append(v.Others, workload)
		}
	}
	v.addMap(result)
	buffered := bufio.NewWriter(w)
	return errors.Join(page.Execute(buffered, v), buffered.Flush())
}

func (v *pageView) addMap(result *run) {
	cards := map[string][]tile{}
	for _, gpu := range result.gpus {
		if gpu.Card != nil {
			cards[gpu.Node], v.HasCards = append(cards[gpu.Node], cardTile(*gpu.Card, gpu.Load)), true
		}
	}
	zones := map[string]*zone{}
	for _, node := range result.nodes {
		name := node.Labels[v1.LabelTopologyZone]
		if zones[name] == nil {
			zones[name] = &zone{Name: name}
		}
		t := nodeTile(node, result.holdings.Nodes[node.Name], result.holdings.Capacities[node.Name])
		t.Cards = cards[node.Name]
		zones[name].Nodes = append(zones[name].Nodes, t)
	}
	for _, name := range slices.Sorted(maps.Keys(zones)) {
		slices.SortFunc(zones[name].Nodes, func(a, b tile) int { return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Name, b.Name)) })
		v.Zones = append(v.Zones, zones[name])
	}
}

func nodeTile(node *v1.Node, requested, allocatable v1.ResourceList) tile {
	lines := []string{term.Safe(node.Name)}
	for _, name := range model.Names(allocatable) {
		if total := allocatable[name]; !total.IsZero() {
			lines = append(lines, term.Safe(fmt.Sprintf("%s: %s of %s", name, term.Rough(name, requested[name]), term.Rough(name, total))))
		}
	}
	return tile{Name: node.Name, Details: strings.Join(lines, "\n"), Share: fullness(requested, allocatable), Closed: node.Spec.Unschedulable}
}

// fullness is the largest part that is taken of any resource.
func fullness(requested, allocatable v1.ResourceList) (share float64) {
	for name, amount := range allocatable {
		share = max(share, term.Share(requested[name], amount))
	}
	return share
}

func cardTile(card hami.Card, load hami.Load) tile {
	part := func(used, total int64) float64 { return float64(used) / float64(max(total, 1)) }
	return tile{
		Details: fmt.Sprintf("Card %d, %s\nmemory: %d of %d MiB\ncores: %d of %d\nslots: %d of %d",
			card.Index, term.Safe(card.Type), load.Memory, card.Memory, load.Cores, card.Cores, load.Slots, card.Slots),
		Share:  max(part(load.Memory, card.Memory), part(load.Cores, card.Cores), part(load.Slots, card.Slots)),
		Closed: !card.Healthy || card.Cordoned,
	}
}
