package get

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// writeGPUs puts the sums last, where they stay in sight after a long list.
func writeGPUs(w io.Writer, items []gpu, wide bool) error {
	rows := [][]string{{"NODE", "CARD", "STATE", "SLOTS", "MEMORY", "CORES", "MIB", "TYPE", "ID", "LOCK", "HOLDERS"}}
	holders, queues := 2, 3
	if wide {
		holders, queues = math.MaxInt, math.MaxInt
	}
	for _, g := range items {
		rows = append(rows, g.row(holders))
	}
	for i := 0; i < len(rows) && !wide; i++ {
		rows[i] = slices.Delete(rows[i], 6, 10)
	}
	if err := term.WriteTable(w, rows); err != nil {
		return err
	}
	if _, err := fmt.Fprintln(w); err != nil {
		return err
	}
	rows = [][]string{{"MODEL", "CARDS", "USED", "FREE", "QUEUES"}}
	for _, m := range sumByModel(items) {
		rows = append(rows, []string{cmp.Or(m.Name, "<unknown>"), term.Number(int(m.Cards)), term.Decimal(m.Used), term.Decimal(m.Free), largest(m.Queues, queues)})
	}
	return term.WriteTable(w, rows)
}

func (g gpu) row(holders int) []string {
	card, memory, cores := "all", g.Slots.bar(), g.Slots.bar()
	switch {
	case g.Index != nil:
		card, memory, cores = strconv.Itoa(*g.Index), g.Memory.bar(), g.Cores.bar()
	case g.Device != "":
		card, memory, cores = g.Device, term.Bar(g.Used), term.Bar(g.Used)
	}
	held := map[string]float64{}
	for _, h := range g.Holders {
		held[h.String()] += h.Cards
	}
	return []string{
		cmp.Or(g.Node, none), card, g.State, g.Slots.String(), memory, cores,
		g.Memory.String(), cmp.Or(g.Type, none), cmp.Or(g.ID, none), cmp.Or(g.Lock, none), largest(held, holders),
	}
}

// String is the same for a workload's pods in one queue: "research: team-a/job/train".
func (h holder) String() string {
	workload := h.Workload.Namespace + "/" + h.Workload.Short()
	if h.Queue == "" {
		return workload
	}
	return h.Queue + ": " + workload
}

// largest lists those that hold most cards, with their number.
func largest(cards map[string]float64, limit int) string {
	names := slices.SortedFunc(maps.Keys(cards), func(a, b string) int { return cmp.Or(cmp.Compare(cards[b], cards[a]), cmp.Compare(a, b)) })
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%s)", cmp.Or(name, none), term.Decimal(cards[name]))
	}
	return cmp.Or(term.List(names, limit), none)
}
