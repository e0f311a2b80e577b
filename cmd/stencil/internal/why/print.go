package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// maxRefusals bounds the reasons that are listed without -o wide.
const maxRefusals = 8

func (o *options) print(env *cli.Env, answers []answer, now time.Time) error {
	switch {
	case o.format.Structured():
		return o.format.Encode(env.Out, map[string][]answer{"items": answers})
	case len(answers) == 0 && o.selector != "":
		_, err := fmt.Fprintln(env.ErrOut, "No pod matches.")
		return err
	case len(answers) == 0:
		_, err := fmt.Fprintln(env.ErrOut, "No pod waits.")
		return err
	}
	page := term.NewPage(env.Out)
	for _, a := range answers {
		if a.Kind != "Pod" {
			page.Heading(term.Bold, fmt.Sprintf("%s: %s of %s placed.", a.Ref, term.Number(a.Placed), term.Count(a.Pods, "pod")))
		}
		if a.Note != "" {
			page.Text(0, "%s", a.Note)
		}
		for _, outside := range slices.Sorted(maps.Keys(a.Bypassed)) {
			page.Gap()
			page.Text(0, "Admission was bypassed for %s in namespace %s. Such a pod %s, so it is outside %s.",
				term.List(a.Bypassed[outside], maxRefusals), a.Namespace, gang.WhyUnrouted, outside)
		}
		left := a.Waiting
		for _, e := range a.Explanations {
			printExplanation(page, a.Namespace, e, o.format == cli.Wide)
			if e.Start != nil {
				printStart(page, e, now, o.format == cli.Wide)
			}
			left -= e.Alike
		}
		if a.Backfill != nil {
			printBackfill(page, a.Backfill, now)
		}
		if left > 0 {
			page.Gap()
			page.Text(0, "Other reasons hold up %s: ask about them by name.", term.Count(left, "more pod"))
		}
	}
	return page.Flush()
}

func printExplanation(page *term.Page, namespace string, e explanation, wide bool) {
	who := "Pod " + namespace + "/" + e.Pod
	if e.Alike > 1 {
		who += " (and " + term.Number(e.Alike-1) + " like it)"
	}
	switch e.State {
	case placed:
		page.Heading(term.Green, who+" is on "+e.Node+".")
	case fits:
		page.Heading(term.Green, who+" fits now: "+e.Node+" can take it.")
	case waits:
		page.Heading(term.Yellow, who+" waits.")
	case ended:
		page.Heading(term.Bold, who+" has ended or is being deleted.")
	}
	for i, c := range e.Causes {
		page.Item(1, strconv.Itoa(i+1)+".", c.Reason+": "+strings.TrimSuffix(c.Message, ".")+".")
		if c.Advice != "" {
			page.Item(1, "  ", c.Advice)
		}
	}
	if e.Nodes != nil {
		printNodes(page, e.Nodes, wide)
	}
	if e.Fragmentation != nil {
		printMoves(page, e.Fragmentation, wide)
	}
	if len(e.Scores) > 0 {
		page.Heading(term.Bold, "Scores now, were it to be placed again")
		if page.Table(1, scoreTable(e.Scores)); len(e.Scores) == 1 {
			page.Text(1, "No other node could take it.")
		}
	}
}

func printNodes(page *term.Page, r *nodesReport, wide bool) {
	page.Heading(term.Bold, fmt.Sprintf("Nodes: %s of %s can take it", term.Number(r.Fitting), term.Number(r.Total)))
	if r.Fitting > 0 {
		return
	}
	refusals := r.Refusals
	if !wide {
		refusals = refusals[:min(len(refusals), maxRefusals)]
	}
	for _, refusal := range refusals {
		page.Item(1, fmt.Sprintf("%*s ", len(term.Number(r.Total)), term.Number(refusal.Nodes)), refusal.Reason)
	}
	if more := len(r.Refusals) - len(refusals); more > 0 {
		page.Text(1, "and %s, which -o wide lists", term.Count(more, "more reason"))
	}
	page.Heading(term.Bold, "Nearest nodes")
	for _, n := range r.Nearest {
		page.Item(1, n.Node+":", strings.Join(n.Obstacles, "; "))
	}
	page.Heading(term.Bold, "Smallest change")
	page.Text(1, "%s", r.Change)
}

var scoreHeaders = map[string]string{
	"NodeResourcesFit": "ROOM", "NodeResourcesBalancedAllocation": "BALANCE", "PodTopologySpread": "SPREAD", "TaintToleration": "TAINTS",
	"NodeAffinity": "AFFINITY", "InterPodAffinity": "PEERS", "ImageLocality": "IMAGES",
}

// scoreTable leaves out the plugins that gave no node a point.
func scoreTable(scores []verdict.Score) [][]string {
	plugins := slices.DeleteFunc(slices.Sorted(maps.Keys(scores[0].Plugins)), func(plugin string) bool {
		return !slices.ContainsFunc(scores, func(s verdict.Score) bool { return s.Plugins[plugin] != 0 })
	})
	rows := [][]string{{"NODE", "TOTAL"}}
	for _, plugin := range plugins {
		rows[0] = append(rows[0], cmp.Or(scoreHeaders[plugin], strings.ToUpper(plugin)))
	}
	for _, s := range scores {
		row := []string{s.Node, strconv.FormatInt(s.Total, 10)}
		for _, plugin := range plugins {
			row = append(row, strconv.FormatInt(s.Plugins[plugin], 10))
		}
		rows = append(rows, row)
	}
	if slices.ContainsFunc(scores, func(s verdict.Score) bool { return s.Waste > 0 }) {
		rows[0] = slices.Insert(rows[0], 1, "WASTE")
		for i, s := range scores {
			rows[i+1] = slices.Insert(rows[i+1], 1, strconv.FormatInt(s.Waste, 10))
		}
	}
	return rows
}
