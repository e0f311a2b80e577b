package verdict

// Rule is what allows an eviction. It is empty for a pod that is leaving anyway.
type Rule string

const (
	// ByPriority is preemption by a higher priority.
	ByPriority Rule = "Priority"
	// ByGuarantee takes back a guarantee that was lent.
	ByGuarantee Rule = "Guarantee"
	// ByFairShare takes back a share by weight.
	ByFairShare Rule = "FairShare"
	// ByGangTimeout has a gang that could not be completed start over.
	ByGangTimeout Rule = "GangTimeout"
	// ByBackfill takes reserved room back from work that has outlived its deadline there, or is preemptible.
	ByBackfill Rule = "Backfill"
	// ByDefragment moves a pod to another node.
	ByDefragment Rule = "Defragment"
)

// NoEviction begins the last part of a waiting pod's message, which says why it does not evict whom it may be expected to.
const NoEviction = " No eviction: "
