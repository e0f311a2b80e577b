package perfsuite

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

// params are a workload's values for the references in its test case's ops.
type params struct {
	values fields
	unused sets.Set[string]
}

func newParams(values fields) params { return params{values, sets.KeySet(values)} }

// apply turns each field such as `countParam: $pods` into `count: 100`.
func (p params) apply(op fields) (fields, error) {
	applied := maps.Clone(op)
	for key, text := range op {
		field, ok := strings.CutSuffix(key, "Param")
		if !ok {
			continue
		}
		value, err := p.resolve(text)
		if err != nil {
			return nil, err
		}
		delete(applied, key)
		applied[field] = value
	}
	return applied, nil
}

// resolve returns the value of "$name" or "$name|default". Anything else is its own value.
func (p params) resolve(text json.RawMessage) (json.RawMessage, error) {
	var reference string
	_ = json.Unmarshal(text, &reference) // What is no string is no reference.
	if !strings.HasPrefix(reference, "$") {
		return text, nil
	}
	name, fallback, hasFallback := strings.Cut(reference[1:], "|")
	p.unused.Delete(name)
	if value, ok := p.values[name]; ok {
		return value, nil
	}
	if !hasFallback {
		return nil, fmt.Errorf("the workload lacks the parameter %s", name)
	}
	return yaml.YAMLToJSON([]byte(fallback))
}

// allUsed finds the workloads whose set-up is partly in a Go test of their own.
func (p params) allUsed() error {
	if len(p.unused) > 0 {
		return fmt.Errorf("no op uses the parameter %s, as when a Go test does part of the set-up", strings.Join(sets.List(p.unused), " or "))
	}
	return nil
}
