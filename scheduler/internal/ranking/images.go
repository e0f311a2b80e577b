package ranking

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// ImageLocality gives 0 up to smallImages in all, and 100 from largeImage for each of the pod's images.
const (
	smallImages = 23 << 20
	largeImage  = 1000 << 20
)

// images are a class's images. Their score changes with the number of nodes and of
// those that hold each image, so a ranking keeps only which node holds which.
type images struct {
	names []string
	held  []*cluster.Image // nil where no node holds the image
}

func newImages(pod *v1.Pod) images {
	var names []string
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		names = append(names, withTag(c.Image))
	}
	for _, v := range pod.Spec.Volumes {
		if v.Image != nil {
			names = append(names, withTag(v.Image.Reference))
		}
	}
	return images{names: names, held: make([]*cluster.Image, len(names))}
}

func withTag(image string) string {
	if strings.Contains(image[strings.LastIndex(image, "/")+1:], ":") {
		return image
	}
	return image + ":latest"
}

func (im *images) resolve(c *cluster.Cluster) {
	for i, name := range im.names {
		im.held[i] = c.Image(name)
	}
}

func (im *images) sign(signature []byte, n *cluster.Node) []byte {
	for _, image := range im.held {
		signature = append(signature, bit(n.Holds(image)))
	}
	return signature
}

func (im *images) score(n *cluster.Node, nodes int) int64 {
	var sum int64
	for _, image := range im.held {
		if n.Holds(image) {
			sum += int64(float64(image.Size) * (float64(image.Holders) / float64(nodes)))
		}
	}
	if sum <= smallImages {
		return 0
	}
	large := largeImage * int64(len(im.held))
	return maxScore * (min(sum, large) - smallImages) / (large - smallImages)
}

func bit(b bool) byte {
	if b {
		return 1
	}
	return 0
}
