package bind

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

// The kinds of request that a gpuServer tells apart.
const (
	getNode, patchNode  = "GET nodes", "PATCH nodes"
	getPod, postBinding = "GET pods", "POST pods"
)

// gpuServer is an API server that keeps versions, with a device plugin on each node.
type gpuServer struct {
	// watch gets each change of a node.
	watch func(*v1.Node)

	mu       sync.Mutex
	version  int
	nodes    map[string]*v1.Node
	pods     map[string]*v1.Pod
	requests map[string]int
	// faults befall the first requests of each kind.
	faults map[string][]fault
	// hold is how long a plugin keeps the lock. With 0 it never lets go.
	hold time.Duration
	// bound has the pods in order, and unlocked those that were bound without the lock.
	bound, unlocked []string
}

// fault is what becomes of a request: with first, something happens before it; else it gets the reply.
type fault struct {
	first func(*gpuServer)
	reply
}

func (s *gpuServer) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(roundTrip)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	path := strings.Split(strings.TrimPrefix(strings.TrimPrefix(req.URL.Path, "/api/v1/"), "namespaces/team/"), "/")
	kind, name := req.Method+" "+path[0], path[1]
	s.requests[kind]++
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body)
	}
	if len(s.faults[kind]) == 0 {
		return s.serve(kind, name, body)
	}
	f := s.faults[kind][0]
	s.faults[kind] = s.faults[kind][1:]
	if f.first != nil {
		f.first(s)
		return s.serve(kind, name, body)
	}
	if f.lands {
		response, _ := s.serve(kind, name, body)
		response.Body.Close()
	}
	return f.response()
}

func status(code int) (*http.Response, error) {
	status := apierrors.NewGenericServerResponse(code, "", v1.Resource(""), "", "", 0, false).ErrStatus
	status.APIVersion, status.Kind = "v1", "Status"
	if code == http.StatusCreated {
		status.Status = metav1.StatusSuccess
	}
	return respond(code, &status)
}

func (s *gpuServer) serve(kind, name string, body []byte) (*http.Response, error) {
	node, pod := s.nodes[name], s.pods[name]
	switch {
	case node == nil && pod == nil:
		return status(http.StatusNotFound)
	case kind == getPod:
		return respond(http.StatusOK, pod)
	case kind == postBinding:
		return s.bind(pod, body)
	case kind == patchNode:
		var patch v1.Node
		if err := json.Unmarshal(body, &patch); err != nil {
			return nil, err
		}
		if patch.ResourceVersion != node.ResourceVersion {
			return status(http.StatusConflict)
		}
		if patch.Annotations[hami.LockAnnotation] == "" {
			patch.Annotations = nil
		}
		s.setNode(name, patch.Annotations)
	}
	return respond(http.StatusOK, s.nodes[name])
}

func (s *gpuServer) bind(pod *v1.Pod, body []byte) (*http.Response, error) {
	var binding v1.Binding
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &binding); err != nil {
		return nil, err
	}
	if binding.UID != pod.UID || binding.ResourceVersion != pod.ResourceVersion || !bindable(pod) {
		return status(http.StatusConflict)
	}
	node := binding.Target.Name
	s.bound = append(s.bound, pod.Name)
	if hami.LockOwner(s.nodes[node].Annotations) != pod.UID {
		s.unlocked = append(s.unlocked, pod.Name)
	}
	pod.Spec.NodeName, pod.Annotations, pod.Labels, pod.ResourceVersion = node, binding.Annotations, binding.Labels, s.next()
	if s.hold > 0 {
		time.AfterFunc(s.hold, func() { s.do(func() { s.setNode(node, nil) }) })
	}
	return status(http.StatusCreated)
}

func (s *gpuServer) setNode(name string, annotations map[string]string) {
	s.nodes[name] = &v1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: s.next(), Annotations: annotations},
	}
	s.watch(s.nodes[name])
}

func (s *gpuServer) next() string {
	s.version++
	return strconv.Itoa(s.version)
}

func (s *gpuServer) do(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}
