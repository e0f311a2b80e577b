package audit

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/policies"
)

// These stand where a violation has its rule. No rule's name has a space.
const (
	// Endless is a workload that would create pods without end.
	Endless = "endless pods"
	// Bypassed is a pod of a gang or a capped queue that was never routed.
	Bypassed = "bypassed admission"
	// Unmutated is a pod on which a mutation fails.
	Unmutated = "failed mutation"
)

// A violation keeps no more than these, however many pods its workload has.
const (
	maxMessages = 5
	maxNames    = 5
)

// Report is the result of an audit.
type Report struct {
	// Objects and Namespaces count what was judged.
	Objects    int         `json:"objects"`
	Namespaces int         `json:"namespaces"`
	Violations []Violation `json:"violations"`
	// ByRule and ByNamespace count the violations. What has no namespace is under "".
	ByRule      map[string]int `json:"byRule"`
	ByNamespace map[string]int `json:"byNamespace"`
	Exceptions  []Exception    `json:"exceptions"`
	// Unread are the kinds that the user may not list.
	Unread []string `json:"unread,omitempty"`
	// Unjudged are the rules that ask who the user is, which an object does not tell.
	Unjudged []string `json:"unjudged,omitempty"`
}

// Violation is one workload's breach of one rule.
type Violation struct {
	Workload podowner.Ref `json:"workload"`
	Rule     string       `json:"rule"`
	// Action is empty for Endless, Bypassed and Unmutated.
	Action   configv1alpha1.GuardAction `json:"action,omitempty"`
	Messages []string                   `json:"messages"`
	// Objects counts those that break the rule, and Names has the first few. With none, only what the workload creates next would.
	Objects int      `json:"objects"`
	Names   []string `json:"names,omitempty"`
}

// Stops reports whether enabling the namespace would stop the workload, or have it run away.
func (v Violation) Stops() bool { return v.Action == configv1alpha1.ActionDeny || v.Rule == Endless }

// Exception is one of a rule's, and whether it is of use.
type Exception struct {
	*policies.Exception
	State State `json:"state"`
	// Objects counts those that it spares.
	Objects int `json:"objects"`
}

// State is how an exception stands.
type State string

// The states.
const (
	Used    State = "used"
	Unused  State = "unused"
	Expired State = "expired"
	// Unknown is for one that depends on a user or an update, of which a stored object does not tell.
	Unknown State = "unknown"
)

// tally collects the verdicts of all workers.
type tally struct {
	mu         sync.Mutex
	objects    int
	violations map[breach]*Violation
	spared     map[*policies.Exception]int
}

type breach struct {
	workload podowner.Ref
	rule     string
}

func newTally() *tally {
	return &tally{violations: map[breach]*Violation{}, spared: map[*policies.Exception]int{}}
}

// addResult takes a nil object for one that does not exist yet.
func (t *tally) addResult(workload podowner.Ref, object client.Object, result policies.Result) {
	if result.MutationError != nil {
		t.add(workload, object, policies.Finding{Rule: Unmutated, Message: "a pod would be neither routed nor stamped: " + result.MutationError.Error()})
	}
	for i, f := range result.Findings {
		if i > 0 && result.Findings[i-1].Rule == f.Rule {
			t.add(workload, nil, f) // The object counts once.
		} else {
			t.add(workload, object, f)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	existing := 0
	if object != nil {
		existing = 1
	}
	t.objects += existing
	for _, e := range result.Exceptions {
		t.spared[e] += existing
	}
}

func (t *tally) add(workload podowner.Ref, object client.Object, f policies.Finding) {
	t.mu.Lock()
	defer t.mu.Unlock()
	v := t.violations[breach{workload, f.Rule}]
	if v == nil {
		v = &Violation{Workload: workload, Rule: f.Rule, Action: f.Action}
		t.violations[breach{workload, f.Rule}] = v
	}
	v.Messages = keepFirst(v.Messages, f.Message, maxMessages)
	if object != nil {
		v.Objects, v.Names = v.Objects+1, keepFirst(v.Names, podowner.Named(object).Short(), maxNames)
	}
}

// keepFirst keeps a sorted set within a limit, so that the workers' order does not show.
func keepFirst(set []string, item string, limit int) []string {
	if i, found := slices.BinarySearch(set, item); !found {
		set = slices.Insert(set, i, item)
	}
	return set[:min(len(set), limit)]
}

func (a *auditor) report() *Report {
	r := &Report{
		Objects: a.tally.objects, Namespaces: len(a.enabled), Unread: a.unread,
		Violations: []Violation{}, Exceptions: []Exception{}, ByRule: map[string]int{}, ByNamespace: map[string]int{},
	}
	for _, v := range slices.SortedFunc(maps.Values(a.tally.violations), func(x, y *Violation) int {
		return cmp.Or(x.Workload.Compare(y.Workload), cmp.Compare(x.Rule, y.Rule))
	}) {
		r.Violations = append(r.Violations, *v)
		r.ByRule[v.Rule]++
		r.ByNamespace[v.Workload.Namespace]++
	}
	for _, e := range a.reviewer.Exceptions() {
		inScope := func(name string) bool { return a.enabled[name] != nil }
		if a.Namespaces != nil && len(e.Namespaces) > 0 && !slices.ContainsFunc(e.Namespaces, inScope) {
			continue
		}
		objects, used := a.tally.spared[e]
		state := Unused
		switch {
		case e.Over(a.Now):
			state = Expired
		case used:
			state = Used
		case e.NeedsRequest():
			state = Unknown
		}
		r.Exceptions = append(r.Exceptions, Exception{e, state, objects})
	}
	return r
}
