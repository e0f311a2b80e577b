package deviceplugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const vendor = "NVIDIA"

// card is an entry of the register annotation.
type card struct {
	ID      string `json:"id"`
	Index   int    `json:"index,omitempty"`
	Slots   int    `json:"count,omitempty"`
	Memory  int    `json:"devmem,omitempty"`
	Cores   int    `json:"devcore,omitempty"`
	Type    string `json:"type,omitempty"`
	Mode    string `json:"mode,omitempty"`
	Healthy bool   `json:"health,omitempty"`
}

// Register gives a node healthy cards of that many slots and MiB, named GPU-<node>-0 and so on.
func Register(node *v1.Node, cards, slots, memory int) {
	list := make([]card, cards)
	for i := range list {
		list[i] = card{ID: fmt.Sprintf("GPU-%s-%d", node.Name, i), Index: i, Slots: slots, Memory: memory, Cores: 100, Type: "NVIDIA A10", Mode: "hami-core", Healthy: true}
	}
	text, _ := json.Marshal(list) // Plain fields always encode.
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, RegisterAnnotation, string(text))
}

// cardsOf returns what can be read of a node's cards, in either form.
func cardsOf(node *v1.Node) (cards []card) {
	text := node.Annotations[RegisterAnnotation]
	if json.Unmarshal([]byte(text), &cards) == nil {
		return cards
	}
	cards = nil
	for entry := range strings.SplitSeq(text, ":") {
		if fields := strings.Split(entry, ","); len(fields) == 7 || len(fields) == 9 {
			if slots, err := strconv.Atoi(fields[1]); err == nil {
				cards = append(cards, card{ID: strings.TrimSpace(fields[0]), Slots: slots})
			}
		}
	}
	return cards
}

// Advertise gives a node with cards one nvidia.com/gpu for each slot, unless it
// has that resource already. It reports whether it changed the node's status.
func Advertise(node *v1.Node) bool {
	if _, given := node.Status.Allocatable[Resource]; given {
		return false
	}
	slots := 0
	for _, c := range cardsOf(node) {
		slots += max(c.Slots, 0)
	}
	if slots <= 0 {
		return false
	}
	for _, list := range []*v1.ResourceList{&node.Status.Capacity, &node.Status.Allocatable} {
		if *list == nil {
			*list = v1.ResourceList{}
		}
		(*list)[Resource] = *resource.NewQuantity(int64(slots), resource.DecimalSI)
	}
	return true
}

// consume checks the first container's worth of cards in a device list against
// the container at that position, and returns the list without them.
func consume(list string, counts []int, position int, registered []card) (string, error) {
	segments := strings.Split(list, ";")
	first := slices.IndexFunc(segments, func(s string) bool { return s != "" })
	switch {
	case first < 0:
		return "", fmt.Errorf("%q has no cards left for container %d", list, position)
	case first != position:
		return "", fmt.Errorf("container %d would get the cards of container %d in %q", position, first, list)
	case len(segments) <= len(counts):
		return "", fmt.Errorf("%q does not end each of %d containers with a semicolon", list, len(counts))
	}
	entries, ended := strings.CutSuffix(segments[first], ":")
	if !ended {
		return "", fmt.Errorf("%q does not end with a colon", segments[first])
	}
	var ids []string
	for entry := range strings.SplitSeq(entries, ":") {
		id, err := checkEntry(entry, registered)
		if err != nil {
			return "", fmt.Errorf("%q: %w", entry, err)
		}
		if slices.Contains(ids, id) {
			return "", fmt.Errorf("container %d has card %s twice", position, id)
		}
		ids = append(ids, id)
	}
	if len(ids) != counts[position] {
		return "", fmt.Errorf("container %d asks for %d cards and is given %d", position, counts[position], len(ids))
	}
	segments[first] = ""
	rest := strings.Join(segments, ";") + ";" // The real one adds a semicolon each time, too.
	if strings.Contains(rest, vendor) && slices.Max(append([]int{0}, counts[position+1:]...)) == 0 {
		return "", fmt.Errorf("%q has cards for a container that asks for none", list)
	}
	return rest, nil
}

func checkEntry(entry string, registered []card) (id string, err error) {
	fields := strings.Split(entry, ",")
	if len(fields) < 4 || fields[1] != vendor {
		return "", errors.New("want <uuid>,NVIDIA,<MiB>,<cores>")
	}
	if memory, err := strconv.ParseInt(fields[2], 10, 32); err != nil || memory <= 0 {
		return "", errors.New("the memory must be a number of MiB above 0, which would be no limit")
	}
	if cores, err := strconv.ParseInt(fields[3], 10, 32); err != nil || cores < 0 || cores > 100 {
		return "", errors.New("the cores must be from 0 to 100")
	}
	// The real plugin knows its cards even if someone has spoilt the annotation.
	if len(registered) > 0 && !slices.ContainsFunc(registered, func(c card) bool { return c.ID == fields[0] }) {
		return "", errors.New("the node has no such card")
	}
	return fields[0], nil
}
