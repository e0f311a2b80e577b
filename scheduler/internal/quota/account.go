package quota

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Account is the books of one queue or namespace.
type Account struct {
	Name string
	terms

	tree *Tree
	// held is placed, and leaving is the part of that which is on its way out.
	held, leaving resources.Amounts
	// reserved is promised to pods that wait or are yet to come.
	reserved resources.Amounts
	// unpreemptible is the part of held and reserved that has asked not to be reclaimed.
	unpreemptible resources.Amounts
	// otherInstances is what other Stencil instances have placed.
	otherInstances resources.Amounts
	priorities     map[int32]int // held pods by priority
	// levels is what stays, by rank. It leaves out rank 0, which most pods have, since that follows from the rest.
	levels  map[Rank]resources.Amounts
	charges int
	// quotas are a namespace's limits, by the name of their ResourceQuota.
	quotas map[string]resources.Amounts

	// standing is valid while standingAt is the tree's epoch.
	standing   standing
	standingAt uint64
}

// terms are an account's spec.
type terms struct {
	defined, reclaimable, closed bool
	weight                       float64
	capability, guarantee        resources.Amounts
	// named are the resources of the guarantee, in the order of the bits of Grounds.
	named      []resources.Name
	policy     v1alpha1.ReclaimPolicy
	minRuntime time.Duration
	namespaces labels.Selector
	// classes is nil if the queue lists none.
	classes []string
}

func (t *Tree) newAccount(name string) *Account {
	return &Account{
		Name: name, terms: termsOf(nil), tree: t, priorities: map[int32]int{}, levels: map[Rank]resources.Amounts{},
		held: resources.Amounts{}, leaving: resources.Amounts{}, reserved: resources.Amounts{}, otherInstances: resources.Amounts{},
		unpreemptible: resources.Amounts{},
	}
}

func termsOf(spec *v1alpha1.QueueSpec) terms {
	if spec == nil {
		// No administrator has agreed to evictions from a queue that has no object.
		return terms{weight: 1, namespaces: labels.Everything()}
	}
	t := terms{
		defined:     true,
		reclaimable: ptr.Deref(spec.Reclaimable, true),
		closed:      spec.Closed,
		weight:      float64(max(spec.Weight, 1)),
		capability:  resources.AmountsOf(spec.Capability),
		guarantee:   resources.AmountsOf(spec.Guarantee),
		policy:      cmp.Or(spec.ReclaimPolicy, v1alpha1.ReclaimGuarantee),
		minRuntime:  ptr.Deref(spec.MinRuntime, metav1.Duration{}).Duration,
		namespaces:  labels.Everything(),
		classes:     spec.PriorityClasses,
	}
	for _, s := range t.guarantee.Demand() {
		t.named = append(t.named, s.Name)
	}
	t.named = t.named[:min(len(t.named), maxGrounds)]
	if spec.NamespaceSelector != nil {
		var err error
		if t.namespaces, err = metav1.LabelSelectorAsSelector(spec.NamespaceSelector); err != nil {
			t.namespaces = labels.Nothing()
		}
	}
	return t
}

// Exists reports whether pods can use the queue. A nil Account does not exist.
func (a *Account) Exists() bool { return a != nil && (a.defined || a.Name == v1alpha1.DefaultQueue) }

// Defined reports whether the queue has an object.
func (a *Account) Defined() bool { return a != nil && a.defined }

// Closed reports whether the queue takes no new work.
func (a *Account) Closed() bool { return a.closed }

// Selects reports whether a namespace with these labels may use the queue. A nil Account has no selector.
func (a *Account) Selects(namespace labels.Set) bool {
	return a == nil || a.namespaces.Matches(namespace)
}

// Lists reports whether the queue's priorityClasses name a class.
func (a *Account) Lists(class string) bool { return a != nil && slices.Contains(a.classes, class) }

// Forbids reports whether the queue has priorityClasses, and they leave a class out.
func (a *Account) Forbids(class string) bool { return a != nil && a.classes != nil && !a.Lists(class) }

// Reclaims reports whether the queue takes its guarantee back by eviction.
func (a *Account) Reclaims() bool { return a.policy != v1alpha1.ReclaimNever }

// MinRuntime is how long the queue's work runs before it may be reclaimed.
func (a *Account) MinRuntime() time.Duration { return a.minRuntime }

// HoldsBelow reports whether the account has a placed pod of a lower priority.
func (a *Account) HoldsBelow(priority int32) bool {
	for held := range a.priorities {
		if held < priority {
			return true
		}
	}
	return false
}

// committed is what counts toward the limit.
func (a *Account) committed(name resources.Name) int64 { return a.held[name] + a.reserved[name] }

// staying is what the account will hold once all that is decided has happened.
func (a *Account) staying(name resources.Name) int64 { return a.committed(name) - a.leaving[name] }

// stayingFrom is the part of staying that has at least a rank.
func (a *Account) stayingFrom(rank Rank, name resources.Name) int64 {
	var above, below int64
	for level, amounts := range a.levels {
		if level >= rank {
			above += amounts[name]
		} else {
			below += amounts[name]
		}
	}
	if rank > 0 {
		return above
	}
	return a.staying(name) - below
}
