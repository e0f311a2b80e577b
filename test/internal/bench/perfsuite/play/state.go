package play

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// state is what the API server holds.
type state struct {
	pods       []v1.Pod
	nodes      []v1.Node
	namespaces []v1.Namespace
	claims     []resourceapi.ResourceClaim
	slices     []resourceapi.ResourceSlice
	classes    []resourceapi.DeviceClass
}

// readState lists the pods first, since a scheduler may still be at work and writes a claim before it binds.
func readState(ctx context.Context, client kubernetes.Interface) (*state, error) {
	var all metav1.ListOptions
	pods, podsErr := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, all)
	nodes, nodesErr := client.CoreV1().Nodes().List(ctx, all)
	namespaces, namespacesErr := client.CoreV1().Namespaces().List(ctx, all)
	claims, claimsErr := client.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(ctx, all)
	slices, slicesErr := client.ResourceV1().ResourceSlices().List(ctx, all)
	classes, classesErr := client.ResourceV1().DeviceClasses().List(ctx, all)
	if err := errors.Join(podsErr, nodesErr, namespacesErr, claimsErr, slicesErr, classesErr); err != nil {
		return nil, err
	}
	return &state{pods.Items, nodes.Items, namespaces.Items, claims.Items, slices.Items, classes.Items}, nil
}
