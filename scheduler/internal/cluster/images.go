package cluster

import (
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

// Image is a container image that some nodes hold.
type Image struct {
	name string
	// Size is as the first node to hold the image reported it.
	Size    int64
	Holders nodeset.List
}

// Image returns the image of that name, or nil if no node holds it.
func (c *Cluster) Image(name string) *Image { return c.images[name] }

func (c *Cluster) indexImages(n *Node) {
	old := n.images
	n.images = nil
	if n.Exists() {
		for _, reported := range n.Object.Status.Images {
			for _, name := range reported.Names {
				c.addImage(n, name, reported.SizeBytes)
			}
		}
	}
	for _, image := range old {
		image.Holders.Put(n.ID, slices.Contains(n.images, image))
		if len(image.Holders) == 0 {
			delete(c.images, image.name)
		}
	}
}

func (c *Cluster) addImage(n *Node, name string, size int64) {
	image := c.images[name]
	if image == nil {
		image = &Image{name: name, Size: size}
		c.images[name] = image
	}
	image.Holders.Put(n.ID, true)
	n.images = append(n.images, image)
}
