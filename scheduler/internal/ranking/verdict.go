package ranking

import explanation "github.com/stencil-scheduler/stencil/internal/verdict" // The filter cache has a verdict of its own.

// Verdict gives the Refusal, and every other obstacle on the node.
func (t *Trial) Verdict() explanation.Node {
	r, v := t.ranking, explanation.Node{Object: t.node.Object}
	status := t.Refusal()
	if status == nil {
		return v
	}
	v.Reasons, v.Barred, v.Rule = status.Reasons(), r.filters.refusal(t.node.ID).Message(), t.ruleRefusal().Message()
	v.Outside, v.OutOfDomain = t.node.Outside, !r.view.Scope.Has(t.node)
	r.class.AddShortages(&v, t.usage)
	return v
}
