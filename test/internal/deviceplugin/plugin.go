// Package deviceplugin acts out HAMi's NVIDIA device plugin, request by request.
//
// It is there to find a scheduler's mistakes, so it imports nothing of Stencil,
// and refuses what the real one would let through to a wrong result: a pod that
// would get another pod's cards, or a device list that does not match the pod.
package deviceplugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// The protocol's names.
const (
	Resource v1.ResourceName = "nvidia.com/gpu"

	RegisterAnnotation   = "hami.io/node-nvidia-register"
	LockAnnotation       = "hami.io/mutex.lock"
	ToAllocateAnnotation = "hami.io/vgpu-devices-to-allocate"
	AllocatedAnnotation  = "hami.io/vgpu-devices-allocated"
	NodeAnnotation       = "hami.io/vgpu-node"
	PhaseAnnotation      = "hami.io/bind-phase"
	BindTimeAnnotation   = "hami.io/bind-time"
)

// retryPause spaces the requests to an API server that is away.
const retryPause = 100 * time.Millisecond

// Plugin is the device plugin of one node.
type Plugin struct {
	Client coreclient.CoreV1Interface
	Node   string
}

// BindAnnotations are those that another scheduler would put on a pod with that device list.
func BindAnnotations(node, list string, now time.Time) map[string]string {
	return map[string]string{
		ToAllocateAnnotation: list, AllocatedAnnotation: list, NodeAnnotation: node,
		PhaseAnnotation: "allocating", BindTimeAnnotation: strconv.FormatInt(now.Unix(), 10),
	}
}

// Awaited reports whether the pod asks for GPUs and has not been given them yet.
func Awaited(pod *v1.Pod) bool {
	given := pod.Annotations[PhaseAnnotation] == "success" && !strings.Contains(pod.Annotations[ToAllocateAnnotation], vendor)
	return !given && slices.ContainsFunc(cardCounts(pod), func(n int) bool { return n > 0 })
}

// cardCounts has the number of cards for each container, init containers first.
func cardCounts(pod *v1.Pod) []int {
	var counts []int
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		limit := c.Resources.Limits[Resource]
		counts = append(counts, int(limit.Value()))
	}
	return counts
}

// Admit makes the kubelet's Allocate call for each of the pod's GPU containers.
func (p Plugin) Admit(ctx context.Context, pod *v1.Pod) error {
	for position, count := range cardCounts(pod) {
		if count == 0 {
			continue
		}
		if err := p.allocate(ctx, pod, position); err != nil {
			return err
		}
	}
	return nil
}

// allocate knows the pod that the kubelet is admitting only to check its own guess.
func (p Plugin) allocate(ctx context.Context, admitted *v1.Pod, position int) error {
	node, err := p.node(ctx)
	if err != nil {
		return err
	}
	pod, err := p.guess(ctx, node)
	if err != nil {
		return err
	}
	if pod.UID != admitted.UID {
		return fmt.Errorf("it would get the cards of pod %s/%s (%s)", pod.Namespace, pod.Name, pod.UID)
	}
	rest, err := consume(pod.Annotations[ToAllocateAnnotation], cardCounts(pod), position, cardsOf(node))
	if err != nil {
		return errors.Join(fmt.Errorf("annotation %s: %w", ToAllocateAnnotation, err), p.finish(ctx, pod, "failed"))
	}
	if err := p.annotate(ctx, pod, ToAllocateAnnotation, rest); err != nil {
		return errors.Join(err, p.finish(ctx, pod, "failed"))
	}
	if strings.Contains(rest, vendor) {
		return nil
	}
	return p.finish(ctx, pod, "success")
}

// guess finds the pod in the lock, with no look at its age. Without a name there, it takes the first that seems to wait.
func (p Plugin) guess(ctx context.Context, node *v1.Node) (*v1.Pod, error) {
	if lock, held := node.Annotations[LockAnnotation]; held {
		fields := strings.Split(lock, ",")
		if _, err := time.Parse(time.RFC3339, fields[0]); err != nil || len(fields) != 1 && len(fields) != 3 || slices.ContainsFunc(fields[1:], isNoName) {
			return nil, fmt.Errorf("the node lock %q is malformed", lock)
		}
		if len(fields) == 3 {
			return persist(ctx, func() (*v1.Pod, error) { return p.Client.Pods(fields[1]).Get(ctx, fields[2], metav1.GetOptions{}) })
		}
	}
	pods, err := persist(ctx, func() (*v1.PodList, error) {
		return p.Client.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + p.Node})
	})
	if err != nil {
		return nil, err
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		phase := pod.Annotations[PhaseAnnotation]
		if pod.Status.Phase == v1.PodPending && metav1.HasAnnotation(pod.ObjectMeta, BindTimeAnnotation) &&
			(phase == "allocating" || phase == "success") && pod.Annotations[NodeAnnotation] == p.Node {
			return pod, nil
		}
	}
	return nil, errors.New("the node is not locked for a pod, and none on it has the annotations of a bind")
}

func isNoName(s string) bool { return len(validation.IsDNS1123Subdomain(s)) > 0 }

// finish records the outcome, and releases the lock unless it names another pod.
func (p Plugin) finish(ctx context.Context, pod *v1.Pod, phase string) error {
	if err := p.annotate(ctx, pod, PhaseAnnotation, phase); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	for {
		node, err := p.node(ctx)
		if err != nil {
			return err
		}
		lock, held := node.Annotations[LockAnnotation]
		if !held || strings.Contains(lock, ",") && !strings.HasSuffix(lock, ","+pod.Namespace+","+pod.Name) {
			return nil
		}
		_, err = persist(ctx, func() (*v1.Node, error) {
			return p.Client.Nodes().Patch(ctx, p.Node, types.MergePatchType, AnnotationPatch(node.ResourceVersion, LockAnnotation, nil), metav1.PatchOptions{})
		})
		if !apierrors.IsConflict(err) {
			return err
		}
	}
}

func (p Plugin) node(ctx context.Context) (*v1.Node, error) {
	return persist(ctx, func() (*v1.Node, error) { return p.Client.Nodes().Get(ctx, p.Node, metav1.GetOptions{}) })
}

func (p Plugin) annotate(ctx context.Context, pod *v1.Pod, key, value string) error {
	_, err := persist(ctx, func() (*v1.Pod, error) {
		return p.Client.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, AnnotationPatch("", key, &value), metav1.PatchOptions{})
	})
	return err
}

// AnnotationPatch is the merge patch that sets an annotation, or removes it if
// value is nil. Unless version is empty, it applies to that version only.
func AnnotationPatch(version, key string, value *string) []byte {
	type metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations"`
	}
	patch, _ := json.Marshal(map[string]metadata{"metadata": {version, map[string]*string{key: value}}}) // Strings always encode.
	return patch
}

// persist sits out an API server that is away, so that a failed pod always means a fault in the protocol.
func persist[T any](ctx context.Context, request func() (T, error)) (T, error) {
	for {
		result, err := request()
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			return result, err
		}
		select {
		case <-ctx.Done():
			return result, err
		case <-time.After(retryPause):
		}
	}
}
