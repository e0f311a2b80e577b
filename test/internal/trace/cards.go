package trace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// cardRoom is what is left of each of a node's shared cards, by ID. It is nil for a node without any.
type cardRoom map[string]*card

func cardRoomOf(node *v1.Node) (cardRoom, error) {
	register, ok := node.Annotations[registerAnnotation]
	if !ok {
		return nil, nil
	}
	var cards []*card
	err := json.Unmarshal([]byte(register), &cards)
	room := cardRoom{}
	for _, c := range cards {
		room[c.ID] = c
	}
	return room, err
}

// percentOf is the part of each card's memory and cores that a request takes.
func percentOf(requests amounts) int64 { return cmp.Or(requests[gpuPercent], 100) }

func (c *card) holds(percent int64) bool {
	return c.Slots > 0 && c.Memory >= CardMiB*percent/100 && c.Cores >= percent
}

func (room cardRoom) holds(requests amounts) bool {
	missing := requests[GPU]
	for _, c := range room {
		if c.holds(percentOf(requests)) {
			missing--
		}
	}
	return missing <= 0
}

// take charges a pod's cards, which must be just what it asked for.
func (room cardRoom) take(pod *v1.Pod, requests amounts) error {
	percent, given := percentOf(requests), map[string]bool{}
	for _, entry := range strings.FieldsFunc(pod.Annotations[allocatedAnnotation], func(r rune) bool { return r == ':' || r == ';' }) {
		id, slice, _ := strings.Cut(entry, ",")
		c := room[id]
		switch {
		case c == nil || given[id] || slice != fmt.Sprintf("NVIDIA,%d,%d", CardMiB*percent/100, percent):
			return fmt.Errorf("was given %q, and asked for %d%% of cards of its node", entry, percent)
		case !c.holds(percent):
			return fmt.Errorf("overfills card %s", id)
		}
		c.Slots, c.Memory, c.Cores = c.Slots-1, c.Memory-CardMiB*percent/100, c.Cores-percent
		given[id] = true
	}
	if int64(len(given)) != requests[GPU] {
		return fmt.Errorf("has %d cards, and asked for %d", len(given), requests[GPU])
	}
	return nil
}
