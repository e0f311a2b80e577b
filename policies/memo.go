package policies

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/lru"

	"github.com/stencil-scheduler/stencil/policies/internal/expr"
	"github.com/stencil-scheduler/stencil/policies/internal/render"
)

// memoSize is the number of patches kept. The pods of one template share one.
const memoSize = 1024

// memo keeps patches by all that the program reads. Most pods are copies, and
// decoding one and running CEL on it is half of the webhook's work.
type memo struct {
	fields  []expr.Field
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
	return &memo{fields: fields, patches: lru.New(memoSize)}
}

// patch returns the kept patch for such a pod, or else computes and keeps it.
func (m *memo) patch(pod []byte, namespace *corev1.Namespace, compute func() ([]byte, error)) ([]byte, error) {
	if m == nil || namespace.ResourceVersion == "" {
		return compute()
	}
	key, ok := m.key(pod, namespace)
	if !ok {
		return compute()
	}
	if kept, found := m.patches.Get(key); found {
		return kept.([]byte), nil
	}
	patch, err := compute()
	if err == nil {
		m.patches.Add(key, patch)
	}
	return patch, err
}

func (m *memo) key(pod []byte, namespace *corev1.Namespace) (key memoKey, ok bool) {
	var sections struct {
		Metadata map[string]json.RawMessage `json:"metadata"`
		Spec     map[string]json.RawMessage `json:"spec"`
	}
	if utiljson.Unmarshal(pod, &sections) != nil || sections.Metadata == nil || sections.Spec == nil {
		return key, false
	}
	text := fmt.Appendf(make([]byte, 0, 1024), "%s/%s/%s", namespace.Name, namespace.UID, namespace.ResourceVersion)
	for _, field := range m.fields {
		section := sections.Spec
		if field.Section == "metadata" {
			section = sections.Metadata
		}
		// JSON holds no control bytes, so they can keep the parts apart.
		value := section[field.Name]
		if text = append(text, 0); field.Member == "" || value == nil {
			text = append(text, value...)
			continue
		}
		var items []map[string]json.RawMessage
		if utiljson.Unmarshal(value, &items) != nil || items == nil {
			return key, false
		}
		for _, item := range items {
			text = append(append(text, 1), item[field.Member]...)
		}
	}
	return sha256.Sum256(text), true
}
