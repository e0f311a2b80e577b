package quota

import (
	"fmt"
	"math"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Unlimited is the Room of an account that has no limit on a resource.
const Unlimited = math.MaxInt64

// Capped reports whether the account has a capability.
func (a *Account) Capped() bool { return len(a.capability) > 0 }

// Limited reports whether the account can refuse anything. A nil Account cannot.
func (a *Account) Limited() bool {
	return a != nil && (a.Capped() || !a.reclaimable && len(a.tree.poolsNow()) > 0)
}

// Room returns how much more of a resource the account may take on, after a
// change that is not booked yet.
func (a *Account) Room(name resources.Name, change resources.Amounts) int64 {
	if !a.Limited() {
		return Unlimited
	}
	limit := a.limit(name)
	if limit == Unlimited {
		return Unlimited
	}
	return limit - a.committed(name) - change[name]
}

// Allows reports whether the account may take on a demand, after a change that is not booked yet.
func (a *Account) Allows(demand resources.Demand, change resources.Amounts) bool {
	return !a.Limited() || a.firstExcess(demand, change) < 0
}

func (a *Account) firstExcess(demand resources.Demand, change resources.Amounts) int {
	return slices.IndexFunc(demand, func(s resources.Scalar) bool { return s.Amount > a.Room(s.Name, change) })
}

// WhyQueueIsFull says why Allows is false for a queue.
func (a *Account) WhyQueueIsFull(demand resources.Demand, change resources.Amounts) string {
	i := a.firstExcess(demand, change)
	if i < 0 {
		return fmt.Sprintf("queue %s is at its capability", a.Name)
	}
	name := demand[i].Name
	others := a.otherInstances[name]
	limit, kind, remedy := a.limit(name)+others, "its capability", ""
	if capability, capped := a.capability[name]; !capped || limit < capability {
		kind = "all that it may hold beside other queues' guarantees, as it is not reclaimable"
	}
	if !a.defined {
		remedy = ". To let it borrow idle guarantees, and be evicted when they are needed, create a Queue named " + a.Name
	}
	quantity := func(amount int64) fmt.Stringer { return resources.Scalar{Name: name, Amount: amount}.Quantity() }
	return fmt.Sprintf("queue %s is full: %s more %s would pass %s, %s (%s in use)%s",
		a.Name, demand[i].Quantity(), name.Value(), quantity(limit), kind, quantity(a.committed(name)+change[name]+others), remedy)
}

func (a *Account) limit(name resources.Name) int64 {
	if a.reclaimable {
		return a.cap(name)
	}
	return min(a.cap(name), a.withoutBorrowing(name))
}

func (a *Account) cap(name resources.Name) int64 {
	if capability, capped := a.capability[name]; capped {
		return capability - a.otherInstances[name]
	}
	return Unlimited
}

// WhyNotBeside says why an account's capability leaves no room for a demand beside those that wait ahead of it, or is empty.
func (a *Account) WhyNotBeside(demand resources.Demand, ahead resources.Amounts) string {
	if a == nil {
		return ""
	}
	for _, s := range demand {
		if limit := a.cap(s.Name); limit != Unlimited && a.committed(s.Name)+ahead[s.Name]+s.Amount > limit {
			return fmt.Sprintf("%s more would pass %s, counting what runs and what waits for nodes ahead of this",
				s, resources.Scalar{Name: s.Name, Amount: a.capability[s.Name]}.Quantity())
		}
	}
	return ""
}
