// Package gangs tests gangs and queues through a real API server: their CRDs,
// their controllers, and the other projects' APIs that Stencil reads.
package gangs

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen crd:maxDescLen=0 paths=volcano.sh/apis/pkg/apis/scheduling/v1beta1 paths=../../../internal/gang/coscheduling output:dir=testdata
