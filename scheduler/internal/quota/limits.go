package quota

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Capped reports whether the account, or one above it, has a capability.
func (a *Account) Capped() bool { return a.topCapped != nil }

// TopCapped names the highest such account. What is placed anywhere below it may bear on this one.
func (a *Account) TopCapped() string { return a.topCapped.Name }

// SharesCap reports whether two accounts have the same highest cap. Either may be nil.
func (a *Account) SharesCap(other *Account) bool {
	return a != nil && other != nil && a.Capped() && a.topCapped == other.topCapped
}

// Limited reports whether the account can refuse anything. A nil Account cannot.
func (a *Account) Limited() bool { return a != nil && (a.Capped() || a.firm && a.tree.guarantees) }

// Reliefs rises whenever a cap may allow the account more. It reports false if other things limit the account too.
func (a *Account) Reliefs() (_ int, onlyCaps bool) {
	if a == nil || !a.Capped() || a.firm && a.tree.guarantees {
		return 0, false
	}
	return a.topCapped.reliefs, true
}

// Room returns how much more of a resource the account may take on, after a change.
func (a *Account) Room(name resources.Name, change Change) int64 {
	_, room := a.tightest(name, change)
	return room
}

// tightest returns the line on the way up that has the least room, and that room. The line is nil if none has a limit.
func (a *Account) tightest(name resources.Name, change Change) (tightest *line, least int64) {
	least = Unlimited
	if !a.Limited() {
		return nil, least
	}
	for l := a.judged(name); l.inQueue(); l = l.parent {
		if limit := l.limit(); limit != Unlimited {
			if room := limit - l.committed.value() - change.at(l); room < least {
				tightest, least = l, room
			}
		}
	}
	return tightest, least
}

// judged is nearest, but gives the account a line of its own wherever it may have to leave room for a guarantee.
func (a *Account) judged(name resources.Name) *line {
	l := a.nearest(name)
	if l != nil && l.account != a && l.root.promised > 0 {
		return a.line(name)
	}
	return l
}

func (l *line) limit() int64 {
	if l.account.reclaimable {
		return l.cap()
	}
	return min(l.cap(), l.withoutBorrowing())
}

func (l *line) cap() int64 {
	if l.capability == Unlimited {
		return Unlimited
	}
	return l.capability - l.otherInstances.value()
}

// Allows reports whether the account may take on a demand, after a change.
func (a *Account) Allows(demand resources.Demand, change Change) bool {
	l, _ := a.firstExcess(demand, change)
	return l == nil
}

// firstExcess returns the line that refuses a demand, if one does, and the amount that it refuses.
func (a *Account) firstExcess(demand resources.Demand, change Change) (*line, int64) {
	if a.Limited() {
		for _, s := range demand {
			if l, room := a.tightest(s.Name, change); s.Amount > room {
				return l, s.Amount
			}
		}
	}
	return nil, 0
}

// Lacking returns by how much a demand is beyond the account's room.
func (a *Account) Lacking(demand resources.Demand, change Change) resources.Amounts {
	lacking := resources.Amounts{}
	for _, s := range demand {
		if room := a.Room(s.Name, change); s.Amount > room {
			lacking[s.Name] = s.Amount - room
		}
	}
	return lacking
}

// LackingIn is Lacking for the caps under which another queue's pods count too.
func (a *Account) LackingIn(other *Account, demand resources.Demand, change Change) resources.Amounts {
	return a.sharedWith(other).Lacking(demand, change)
}

// FullAbove returns the highest queue above this one that refuses a demand, or nil. Other queues' pods count there.
func (a *Account) FullAbove(demand resources.Demand, change Change) (full *Account) {
	for above := a.Parent(); above != nil && !above.Allows(demand, change); above = above.Parent() {
		full = above
	}
	return full
}

// WhyQueueIsFull says why Allows is false for a queue.
func (a *Account) WhyQueueIsFull(demand resources.Demand, change Change) string {
	l, wanted := a.firstExcess(demand, change)
	if l == nil {
		return fmt.Sprintf("queue %s is at its capability", a.Name)
	}
	others := l.otherInstances.value()
	limit, kind, remedy := l.limit()+others, "its capability", ""
	switch {
	case limit < l.capability && l.account != a:
		kind = fmt.Sprintf("all that queue %s above it may hold beside other queues' guarantees, as that is not reclaimable", l.account.Name)
	case limit < l.capability:
		kind = "all that it may hold beside other queues' guarantees, as it is not reclaimable"
	case l.account != a:
		kind = fmt.Sprintf("the capability of queue %s above it", l.account.Name)
	}
	if a.queue == nil {
		remedy = ". To let it borrow idle guarantees, and be evicted when they are needed, create a Queue named " + a.Name
	}
	return fmt.Sprintf("queue %s is full: %s more %s%s would pass %s, %s (%s in use)%s",
		a.Name, l.number(wanted), l.name.Value(), l.where(), l.number(limit), kind, l.number(l.committed.value()+change.at(l)+others), remedy)
}

// Ahead is the demands that wait ahead of another, in each account where they would count.
type Ahead map[*Account]resources.Amounts

// Add adds a demand of an account, which may be nil.
func (ahead Ahead) Add(a *Account, demand resources.Demand) {
	for ; a != nil; a = a.Parent() {
		if ahead[a] == nil {
			ahead[a] = resources.Amounts{}
		}
		for _, s := range demand {
			ahead[a][s.Name] = resources.AddTimes(ahead[a][s.Name], s.Amount, 1)
		}
	}
}

// WhyNotBeside says why a capability leaves no room for a demand beside those that wait ahead of it, or is empty.
func (a *Account) WhyNotBeside(demand resources.Demand, ahead Ahead) string {
	for _, s := range demand {
		for l := a.nearest(s.Name); l.inQueue(); l = l.parent {
			if l.capability == Unlimited || l.committed.value()+ahead[l.account][s.Name]+s.Amount <= l.cap() {
				continue
			}
			above := ""
			if l.account != a {
				above = fmt.Sprintf(" in queue %s above it", l.account.Name)
			}
			return fmt.Sprintf("%s more would pass %s%s, counting what runs and what waits for nodes ahead of this", l.describe(s.Amount), l.number(l.capability), above)
		}
	}
	return ""
}
