package verdict

import (
	"time"

	v1 "k8s.io/api/core/v1"
)

// Start is when a pod or gang that waits is going to start, if no further work arrives.
type Start struct {
	// About goes by the expected ends, and Latest by deadlines alone. Each is zero if the room does not come free that way.
	About, Latest time.Time
	// Held is set if nodes are reserved or nominated for it now.
	Held bool
	// Firm is set if nothing that waits can take that room, so that only new work which outranks it can make it miss Latest.
	Firm bool
	// Ahead counts the pods and gangs that start before it, on nodes that it could use.
	Ahead int
	// Blockers are the pods that have to end first. Without About, they are those that will not.
	Blockers []Blocker
	// Unfinished is set if the forecast reached its limit of work before it found one of the times.
	Unfinished bool
}

// Blocker is a pod in the way of one that waits. It may itself be yet to start.
type Blocker struct {
	Pod *v1.Pod
	// Expected and Latest are zero if unknown.
	Expected, Latest time.Time
	By               Ending
}

// Ending says how a pod's expected end is known, or why it is not.
type Ending string

// The pod has an expected end.
const (
	EndsByDeadline    Ending = "Deadline"
	EndsByEstimate    Ending = "ExpectedRuntime"
	EndsByEarlierRuns Ending = "EarlierRuns"
	EndsByTermination Ending = "Termination"
	EndsByEviction    Ending = "Eviction"
)

// The pod has none.
const (
	// EndsNever is for a pod that is restarted for ever.
	EndsNever Ending = "Never"
	// EndOutlived is for one that should have ended by now.
	EndOutlived Ending = "Outlived"
	// EndUnknown is for one of which nothing tells.
	EndUnknown Ending = "Unknown"
)
