package policies

import (
	"crypto/sha256"
	"fmt"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/stencil-scheduler/stencil/policies/internal/expr"
	"github.com/stencil-scheduler/stencil/policies/internal/render"
)

// memoSize is the number of patches kept. The pods of one template share one.
const memoSize = 1024

// memo keeps patches by all that the program reads. Most pods are copies, and
// decoding one and running CEL on it is half of the webhook's work.
type memo struct {
	read    selection
	patches *lru.Cache
}

type memoKey [sha256.Size]byte

// newMemo returns nil if the program's result may depend on all of a request.
func newMemo(program render.Program) *memo {
	sources := []string{program.Patch}
	for _, v := range program.Variables {
		sources = append(sources, v.Expression)
	}
	fields, ok := expr.ObjectFields(sources...)
	if !ok || program.Custom { // Whether a custom patch applies depends on the whole pod.
		return nil
	}
	return &memo{read: selectionOf(fields), patches: lru.New(memoSize)}
}

// patch returns the kept patch for such a pod, or else computes and keeps it.
func (m *memo) patch(pod []byte, namespace *corev1.Namespace, compute func() ([]byte, error)) ([]byte, error) {
	if m == nil || namespace.ResourceVersion == "" {
		return compute()
	}
	key := m.key(pod, namespace)
	if kept, found := m.patches.Get(key); found {
		return kept.([]byte), nil
	}
	patch, err := compute()
	if err == nil {
		m.patches.Add(key, patch)
	}
	return patch, err
}

// key skims the pod, since decoding it would cost most of what the memo saves. A
// name that comes twice counts twice, so it is no matter which one a decoder keeps.
func (m *memo) key(pod []byte, namespace *corev1.Namespace) memoKey {
	text := fmt.Appendf(make([]byte, 0, 1024), "%s/%s/%s", namespace.Name, namespace.UID, namespace.ResourceVersion)
	return sha256.Sum256(m.read.appendFrom(text, gjson.ParseBytes(pod)))
}

// selection names the members of an object that are read. A nil one reads them whole.
// In a list, it applies to each item.
type selection map[string]selection

func selectionOf(fields []expr.Field) selection {
	pod := selection{"metadata": {}, "spec": {}}
	for _, f := range fields {
		section := pod[f.Section]
		switch members, seen := section[f.Name]; {
		case f.Presence && !seen:
			section[f.Name] = selection{}
		case f.Presence:
		case f.Member == "":
			section[f.Name] = nil
		case !seen:
			section[f.Name] = selection{f.Member: nil}
		case members != nil:
			members[f.Member] = nil
		}
	}
	return pod
}

// appendFrom appends the selected parts of a value, still in JSON's form, which keeps them apart.
func (s selection) appendFrom(text []byte, value gjson.Result) []byte {
	if s == nil || value.Type != gjson.JSON {
		return append(text, value.Raw...)
	}
	text = append(text, value.Raw[0])
	for name, member := range value.ForEach {
		if value.IsArray() {
			text = append(s.appendFrom(text, member), ',')
		} else if inner, read := s[name.Str]; read {
			text = append(inner.appendFrom(append(text, name.Raw...), member), ',')
		}
	}
	return append(text, ')')
}
