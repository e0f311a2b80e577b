package quantity

import (
	kjson "sigs.k8s.io/json"

	"github.com/stencil-scheduler/stencil/internal/strict"
)

// Unmarshal decodes a JSON document that has passed Check. An error names the field.
func Unmarshal(document []byte, into any) error {
	if err := Check(document, into); err != nil {
		return err
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(document, into); err != nil {
		return strict.Explain(document, into, err)
	}
	return nil
}
