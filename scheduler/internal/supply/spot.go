package supply

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

// spot is the nodes that have some values for some label keys, each list joined by commas. The zero spot is all nodes.
type spot struct{ keys, values string }

// nameKey stands for a node's name. No label can have that key.
const nameKey = "/"

// Reach is spots that have all nodes from which something can be used, and maybe more.
type Reach []spot

var everywhere = Reach{{}}

// OfNode returns the reach of one node.
func OfNode(name string) Reach { return Reach{{nameKey, name}} }

// OfSelector returns the reach of a selector, which may be nil.
func OfSelector(selector *v1.NodeSelector) (reach Reach) {
	if selector == nil {
		return everywhere
	}
	for _, term := range selector.NodeSelectorTerms {
		wanted := map[string][]string{}
		for _, r := range term.MatchExpressions {
			if r.Operator == v1.NodeSelectorOpIn {
				wanted[r.Key] = r.Values
			}
		}
		for _, r := range term.MatchFields {
			if r.Operator == v1.NodeSelectorOpIn && r.Key == metav1.ObjectNameField {
				wanted[nameKey] = r.Values
			}
		}
		reach = append(reach, reachOf(wanted)...)
	}
	return reach
}

// OfVolume returns the reach of a volume's node affinity. Kubernetes reads only the labels in that.
func OfVolume(pv *v1.PersistentVolume) Reach {
	if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
		return everywhere
	}
	var byLabels v1.NodeSelector
	for _, term := range pv.Spec.NodeAffinity.Required.NodeSelectorTerms {
		byLabels.NodeSelectorTerms = append(byLabels.NodeSelectorTerms, v1.NodeSelectorTerm{MatchExpressions: term.MatchExpressions})
	}
	return OfSelector(&byLabels)
}

func ofLabels(selector *metav1.LabelSelector) Reach {
	if selector == nil {
		return nil
	}
	wanted := map[string][]string{}
	for _, r := range selector.MatchExpressions {
		if r.Operator == metav1.LabelSelectorOpIn {
			wanted[r.Key] = r.Values
		}
	}
	for key, value := range selector.MatchLabels {
		wanted[key] = []string{value}
	}
	return reachOf(wanted)
}

// reachOf goes by the keys that must have one value, and by the first of the others.
func reachOf(wanted map[string][]string) (reach Reach) {
	var keys, values []string
	open := -1
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if len(wanted[key]) == 1 {
			keys, values = append(keys, key), append(values, wanted[key][0])
		} else if open < 0 {
			open, keys, values = len(keys), append(keys, key), append(values, "")
		}
	}
	if open < 0 {
		return Reach{{strings.Join(keys, ","), strings.Join(values, ",")}}
	}
	for _, values[open] = range wanted[keys[open]] {
		reach = append(reach, spot{strings.Join(keys, ","), strings.Join(values, ",")})
	}
	return reach
}

// spotOf returns a node's spot for some keys, if it has them all.
func spotOf(node *v1.Node, keys string) (spot, bool) {
	if keys == "" {
		return spot{}, true
	}
	var values []string
	for key := range strings.SplitSeq(keys, ",") {
		value, ok := node.Labels[key]
		if key == nameKey {
			value = node.Name
		} else if !ok {
			return spot{}, false
		}
		values = append(values, value)
	}
	return spot{keys, strings.Join(values, ",")}, true
}

func (r Reach) has(node *v1.Node) bool {
	return slices.ContainsFunc(r, func(s spot) bool {
		own, ok := spotOf(node, s.keys)
		return ok && own == s
	})
}

func (r Reach) addNodes(nodes *nodeset.Set, c *cluster.Cluster) {
	for _, s := range r {
		s.addNodes(nodes, c)
	}
}

func (s spot) addNodes(nodes *nodeset.Set, c *cluster.Cluster) {
	if s.keys == "" {
		nodes.Add(c.Existing())
		return
	}
	var common nodeset.List
	keys, values := s.keys, s.values
	for first := true; keys != ""; first = false {
		var key, value string
		key, keys, _ = strings.Cut(keys, ",")
		value, values, _ = strings.Cut(values, ",")
		if with := nodesWith(c, key, value); first {
			common = with
		} else {
			common = common.Common(with)
		}
	}
	nodes.AddList(common)
}

func nodesWith(c *cluster.Cluster, key, value string) (nodes nodeset.List) {
	if key != nameKey {
		return c.Topology(key).With(value)
	}
	if n := c.Node(value); n != nil {
		nodes.Put(n.ID, true)
	}
	return nodes
}

// located finds named items by a node in their reach. Its zero value is empty.
type located[T any] struct {
	// byKeys has few entries, since a driver describes all of its places by the same keys.
	byKeys map[string]map[spot]map[string]T
}

func (l *located[T]) put(name string, item T, reach Reach) {
	if l.byKeys == nil {
		l.byKeys = map[string]map[spot]map[string]T{}
	}
	for _, s := range reach {
		if l.byKeys[s.keys] == nil {
			l.byKeys[s.keys] = map[spot]map[string]T{}
		}
		if l.byKeys[s.keys][s] == nil {
			l.byKeys[s.keys][s] = map[string]T{}
		}
		l.byKeys[s.keys][s][name] = item
	}
}

func (l *located[T]) remove(name string, reach Reach) {
	for _, s := range reach {
		spots := l.byKeys[s.keys]
		if delete(spots[s], name); len(spots[s]) == 0 {
			delete(spots, s)
		}
		if len(spots) == 0 {
			delete(l.byKeys, s.keys)
		}
	}
}

// reaching returns the items that a node may be able to use, by name.
func (l *located[T]) reaching(node *v1.Node) map[string]T {
	items := map[string]T{}
	for keys, spots := range l.byKeys {
		if s, ok := spotOf(node, keys); ok {
			maps.Copy(items, spots[s])
		}
	}
	return items
}

func (l *located[T]) bySpot(yield func(spot, map[string]T) bool) {
	for _, spots := range l.byKeys {
		for s, items := range spots {
			if !yield(s, items) {
				return
			}
		}
	}
}
