// Package shard holds what the shard controller and the schedulers agree on:
// the record on a node, and which nodes a scheduler may use.
//
// A node changes hands in two steps. The controller writes a Move into its
// record, which takes it out of use. Each scheduler that the move awaits lets its
// binds land, and answers with an annotation. Then the controller writes the new
// owner. All of that is on the node itself, since watches of different kinds are
// not ordered.
package shard

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// Owner is a shard with its scheduler. The zero Owner is nobody.
type Owner struct {
	Shard     string `json:"shard,omitempty"`
	Scheduler string `json:"scheduler,omitempty"`
}

// Record is the content of v1alpha1.ShardRecordAnnotation.
type Record struct {
	// Owner holds the node until a Move is complete.
	Owner
	// Since is when the latest move was decided.
	Since time.Time `json:"since,omitzero"`
	Move  *Move     `json:"move,omitempty"`
}

// Move is a hand-over that is under way.
type Move struct {
	To Owner `json:"to,omitzero"`
	// ID tells the answers to this move from those to an earlier one.
	ID    string `json:"id"`
	Cause string `json:"cause,omitempty"`
}

// RecordOf returns a node's record. One that cannot be read is as good as none.
func RecordOf(node metav1.Object) (r Record, ok bool) {
	text, ok := node.GetAnnotations()[v1alpha1.ShardRecordAnnotation]
	if !ok || json.Unmarshal([]byte(text), &r) != nil {
		return Record{}, false
	}
	return r, true
}

func (r Record) String() string {
	text, _ := json.Marshal(r) // fails only for a year past 9999
	return string(text)
}

// Awaits reports whether a move still needs a Stencil instance's answer. Any
// instance may have been using a node that nobody owned.
func (r Record) Awaits(scheduler string, node metav1.Object) bool {
	if r.Move == nil || scheduler == r.Move.To.Scheduler || r.Scheduler != "" && r.Scheduler != scheduler {
		return false
	}
	answer, answered := node.GetAnnotations()[v1alpha1.ShardReleasedPrefix+scheduler]
	return !answered || answer != r.Move.ID
}

// SameTenure reports whether two versions of a node have the same label and record.
func SameTenure(a, b metav1.Object) bool {
	return a.GetLabels()[v1alpha1.ShardLabel] == b.GetLabels()[v1alpha1.ShardLabel] &&
		a.GetAnnotations()[v1alpha1.ShardRecordAnnotation] == b.GetAnnotations()[v1alpha1.ShardRecordAnnotation]
}
