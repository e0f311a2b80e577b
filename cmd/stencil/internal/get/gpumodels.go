package get

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
)

// productLabel is the one in which NVIDIA's feature discovery names a node's model of GPU.
const productLabel = "nvidia.com/gpu.product"

// gpuModel sums up the cards of one model. What is neither Used nor Free can take no pod now.
type gpuModel struct {
	Name  string  `json:"name"`
	Cards int64   `json:"cards"`
	Used  float64 `json:"used"`
	Free  float64 `json:"free"`
	// Queues has the cards of each, and under "" those of the holders that are in none.
	Queues map[string]float64 `json:"queues,omitempty"`
}

func sumByModel(items []gpu) []*gpuModel {
	byName := map[string]*gpuModel{}
	for _, g := range items {
		if g.Cards == 0 && g.Used == 0 {
			continue
		}
		if byName[g.Model] == nil {
			byName[g.Model] = &gpuModel{Name: g.Model, Queues: map[string]float64{}}
		}
		m := byName[g.Model]
		if m.Cards, m.Used = m.Cards+g.Cards, roundCards(m.Used+g.Used); g.open {
			m.Free += max(0, float64(g.Cards)-g.Used)
		}
		for _, h := range g.Holders {
			m.Queues[h.Queue] = roundCards(m.Queues[h.Queue] + h.Cards)
		}
	}
	models := []*gpuModel{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		m := byName[name]
		m.Free, models = roundCards(max(0, min(m.Free, float64(m.Cards)-m.Used))), append(models, m)
	}
	return models
}

// roundCards goes to millionths, as queues count.
func roundCards(cards float64) float64 { return math.Round(cards*1e6) / 1e6 }

// modelNames gives each model one name, the first that it meets. HAMi, DRA drivers and node labels all spell it differently.
type modelNames map[string]string

func (names modelNames) of(spelling string) string {
	words := strings.FieldsFunc(strings.ToLower(spelling), func(r rune) bool { return r == ' ' || r == '-' || r == '_' })
	key := strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "nvidia" }), " ")
	names[key] = cmp.Or(names[key], spelling)
	return names[key]
}

// productOf returns the model that a device's attributes name, if they do.
func productOf(d *resourcev1.Device) string {
	for _, wanted := range []string{"productName", "product", "modelName", "model"} {
		for _, name := range slices.Sorted(maps.Keys(d.Attributes)) {
			if value := d.Attributes[name].StringValue; value != nil && path.Base(string(name)) == wanted {
				return *value
			}
		}
	}
	return ""
}
