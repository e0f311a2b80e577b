package hami

import (
	"slices"
	"strconv"
	"strings"
)

// The annotations by which a pod chooses among cards and nodes.
const (
	UseTypeAnnotation    = "nvidia.com/use-gputype"
	NoUseTypeAnnotation  = "nvidia.com/nouse-gputype"
	UseIDAnnotation      = "nvidia.com/use-gpuuuid"
	NoUseIDAnnotation    = "nvidia.com/nouse-gpuuuid"
	ModeAnnotation       = "nvidia.com/vgpu-mode"
	NUMABindAnnotation   = "nvidia.com/numa-bind"
	NodePolicyAnnotation = "hami.io/node-scheduler-policy"
	CardPolicyAnnotation = "hami.io/gpu-scheduler-policy"
)

// SelectionAnnotations are all that a Selection is read from.
var SelectionAnnotations = []string{
	UseTypeAnnotation, NoUseTypeAnnotation, UseIDAnnotation, NoUseIDAnnotation,
	ModeAnnotation, NUMABindAnnotation, NodePolicyAnnotation, CardPolicyAnnotation,
}

// Policy is an order of preference.
type Policy string

// The policies. ByNUMA orders only cards.
const (
	Binpack Policy = "binpack"
	Spread  Policy = "spread"
	ByNUMA  Policy = "numa"
)

// Selection is which cards a pod accepts, and which it prefers.
type Selection struct {
	// Types and NotTypes are in upper case.
	Types, NotTypes []string
	IDs, NotIDs     []string
	Modes           string
	// OneNUMA keeps each container's cards on one NUMA node.
	OneNUMA bool
	// OnlyUnused accepts only cards that no container uses.
	OnlyUnused bool

	// These are empty if the pod leaves the choice to the scheduler.
	NodePolicy Policy
	CardPolicy []Policy
}

func selectionOf(annotations map[string]string) Selection {
	s := Selection{
		Types:    splitList(strings.ToUpper(annotations[UseTypeAnnotation])),
		NotTypes: splitList(strings.ToUpper(annotations[NoUseTypeAnnotation])),
		IDs:      splitList(annotations[UseIDAnnotation]),
		NotIDs:   splitList(annotations[NoUseIDAnnotation]),
		Modes:    strings.TrimSpace(annotations[ModeAnnotation]),
	}
	s.OneNUMA, _ = strconv.ParseBool(annotations[NUMABindAnnotation])
	// As in HAMi, an unknown policy means binpack for nodes, and spread for cards.
	switch Policy(strings.TrimSpace(annotations[NodePolicyAnnotation])) {
	case "":
	case Spread:
		s.NodePolicy = Spread
	default:
		s.NodePolicy = Binpack
	}
	for _, item := range splitList(annotations[CardPolicyAnnotation]) {
		switch policy := Policy(item); policy {
		case "mutex":
			s.OnlyUnused = true
		case Binpack, ByNUMA:
			s.CardPolicy = append(s.CardPolicy, policy)
		default:
			s.CardPolicy = append(s.CardPolicy, Spread)
		}
	}
	return s
}

// Narrows reports whether the selection can be met only by knowing the cards.
func (s *Selection) Narrows() bool {
	return len(s.Types)+len(s.NotTypes)+len(s.IDs)+len(s.NotIDs)+len(s.Modes) > 0 || s.OneNUMA
}

// AcceptsType reports whether a card's type and mode are wanted.
func (s *Selection) AcceptsType(c *Card) bool {
	if s.Modes != "" && !strings.Contains(s.Modes, c.Mode) {
		return false
	}
	if len(s.Types)+len(s.NotTypes) == 0 {
		return true
	}
	name := strings.ToUpper(c.Type)
	names := func(part string) bool { return strings.Contains(name, part) }
	return (len(s.Types) == 0 || slices.ContainsFunc(s.Types, names)) && !slices.ContainsFunc(s.NotTypes, names)
}

// NamesType reports whether one of the Types is a card's in full, with or without the vendor. So A10 does not name an A100.
func (s *Selection) NamesType(c *Card) bool {
	return slices.ContainsFunc(s.Types, func(name string) bool {
		vendor, found := strings.CutSuffix(strings.ToUpper(c.Type), name)
		return found && (vendor == "" || strings.HasSuffix(vendor, " ") || strings.HasSuffix(vendor, "-"))
	})
}

// AcceptsID reports whether that very card is wanted.
func (s *Selection) AcceptsID(c *Card) bool {
	return (len(s.IDs) == 0 || slices.Contains(s.IDs, c.ID)) && !slices.Contains(s.NotIDs, c.ID)
}
