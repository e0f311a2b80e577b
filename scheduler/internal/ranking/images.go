package ranking

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

// ImageLocality gives 0 up to smallImages in all, and 100 from largeImage for each of the pod's images.
const (
	smallImages = 23 << 20
	largeImage  = 1000 << 20
)

// maxCompared is the most images of which every subset is compared, to see whether a score has changed.
const maxCompared = 6

// images are a class's images. Each weighs its size, times the share of the nodes that hold it.
type images struct {
	scoreWeight int64
	names       []string
	// weights is in the order of names, and held has only the images that can add to a score.
	weights, earlier []int64
	held             []heldImage
}

type heldImage struct {
	weight           int64
	holders, scratch nodeset.Set
}

func (im *images) reset(pod *v1.Pod, scoreWeight int64) {
	im.scoreWeight, im.names, im.weights = scoreWeight, im.names[:0], im.weights[:0]
	for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			im.names = append(im.names, withTag(containers[i].Image))
		}
	}
	for i := range pod.Spec.Volumes {
		if image := pod.Spec.Volumes[i].Image; image != nil {
			im.names = append(im.names, withTag(image.Reference))
		}
	}
}

func withTag(image string) string {
	if strings.Contains(image[strings.LastIndex(image, "/")+1:], ":") {
		return image
	}
	return image + ":latest"
}

// resolve reads which nodes hold the images. It reports whether any node's score may have changed though its images have not.
func (im *images) resolve(c *cluster.Cluster) (changed bool) {
	im.earlier, im.weights, im.held = im.weights, im.earlier[:0], im.held[:0]
	for _, name := range im.names {
		var weight int64
		image := c.Image(name)
		if image != nil {
			weight = int64(float64(image.Size) * (float64(image.Holders.Len()) / float64(c.Size())))
		}
		if im.weights = append(im.weights, weight); weight > 0 {
			im.held = slices.Grow(im.held, 1)[:len(im.held)+1]
			held := &im.held[len(im.held)-1]
			held.weight = weight
			held.holders.Clear()
			held.holders.AddList(image.Holders)
		}
	}
	if im.most() == 0 {
		im.held = im.held[:0]
	}
	return !slices.Equal(im.weights, im.earlier) && (len(im.earlier) != len(im.weights) || len(im.weights) > maxCompared || im.differ(0, 0, 0))
}

// differ reports whether the images from one on can bring two sums of weights to different scores.
func (im *images) differ(next int, was, now int64) bool {
	if next == len(im.weights) {
		return im.scoreOf(was) != im.scoreOf(now)
	}
	return im.differ(next+1, was, now) || im.differ(next+1, was+im.earlier[next], now+im.weights[next])
}

func (im *images) weightFrom(next int) (sum int64) {
	for i := next; i < len(im.held); i++ {
		sum += im.held[i].weight
	}
	return sum
}

// most is the score of a node that holds all.
func (im *images) most() int64 { return im.scoreOf(im.weightFrom(0)) }

func (im *images) score(id cluster.NodeID) int64 {
	var sum int64
	for i := range im.held {
		if image := &im.held[i]; image.holders.Has(id) {
			sum += image.weight
		}
	}
	return im.scoreOf(sum)
}

func (im *images) scoreOf(sum int64) int64 {
	if sum <= smallImages {
		return 0
	}
	large := largeImage * int64(len(im.names))
	return im.scoreWeight * (maxScore * (min(sum, large) - smallImages) / (large - smallImages))
}
