package synthetic

import (
	"encoding/json"
	"testing"
)

func TestAFurnishedPodHas12KB(t *testing.T) {
	text, err := json.Marshal(Furnished(Generate(Spec{Nodes: 1, Pods: 1, Placed: 1}).Placed[0]))
	if err != nil || len(text) < 11_500 || len(text) >= 12_500 {
		t.Errorf("it has %d bytes, and the error is %v", len(text), err)
	}
}
