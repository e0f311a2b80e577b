package cluster

// maxGPUs is the most that a node counts as having, so that its share of them is exact in floating point.
const maxGPUs = 1 << 16

// HasGPUs reports whether any node has GPUs: of any vendor's device plugin, shared, or as DRA devices.
func (c *Cluster) HasGPUs() bool { return len(c.withGPUs) > 0 }

func (c *Cluster) indexGPUs(n *Node) {
	c.withGPUs.Put(n.ID, n.Exists() && n.Usage.GPUs().Allocatable > 0)
}

// GPUs counts a node's whole GPUs, however it offers them. A shared card is taken once anything is on it.
func (u *Usage) GPUs() (gpus Amount) {
	if layout := u.Cards.Layout; layout != nil {
		return Amount{layout.Working, u.Cards.InUse()}
	}
	for i := range u.scalars {
		if s := &u.scalars[i]; s.isGPU {
			gpus.Allocatable, gpus.Requested = gpus.Allocatable+min(s.Allocatable, maxGPUs), gpus.Requested+min(s.Requested, s.Allocatable, maxGPUs)
		}
	}
	if gpus.Allocatable <= 0 {
		return u.deviceGPUs
	}
	return gpus
}

// WholeGPUs is how many a pod needs to itself, and wanted whether it asks for any, or for a slice of one.
func (r *Request) WholeGPUs() (count int64, wanted bool) {
	if r.GPUs != nil && r.GPUs.NeedsCards() {
		return 0, true
	}
	for _, s := range r.Scalars {
		if s.Name.IsGPU() {
			count += s.Amount
		}
	}
	return count, count > 0
}

// OfferDeviceGPUs sets how many GPUs a node has as DRA devices.
func (c *Cluster) OfferDeviceGPUs(n *Node, count int64) {
	if count = min(count, maxGPUs); n.Usage.deviceGPUs.Allocatable != count {
		n.Usage.deviceGPUs.Allocatable = count
		c.indexGPUs(n)
		c.record(Change{Kind: DevicesChanged, Node: n.ID})
	}
}

// HoldDeviceGPUs sets how many of them a placed pod has. In a what-if, it must directly follow the pod's placement, whose change covers it.
func (c *Cluster) HoldDeviceGPUs(p *Pod, count int64) {
	if count = min(count, maxGPUs); p.deviceGPUs == count {
		return
	}
	p.Node.Usage.deviceGPUs.Requested += count - p.deviceGPUs
	p.deviceGPUs = count
	if c.whatIf == nil {
		c.record(Change{Kind: DevicesChanged, Node: p.Node.ID})
	}
}
