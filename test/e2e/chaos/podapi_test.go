package chaos

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	restwatch "k8s.io/client-go/rest/watch"
)

// podAPI serves pods from memory, in the API server's stead. On two cores the
// real one would take half an hour over 200,000 of them. It knows as much as a
// replica needs that starts before the first pod: a watch, and Bindings.
type podAPI struct {
	// bound gets the name of each pod that is bound.
	bound chan string

	mu       sync.Mutex
	version  int
	pods     map[string]*v1.Pod
	watchers []watcher
}

type watcher struct {
	events chan []byte
	gone   <-chan struct{}
}

func newPodAPI() *podAPI {
	return &podAPI{bound: make(chan string, waveSize), version: 1, pods: map[string]*v1.Pod{}}
}

func (api *podAPI) serve(c *call) {
	switch {
	case c.Verb == "watch":
		api.watch(c)
	case c.Verb == "list":
		c.w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		_, _ = io.WriteString(c.w, `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList", "metadata": {"resourceVersion": "1"}}`)
	case isBinding(c):
		api.bind(c)
	default:
		c.fail(apierrors.NewNotFound(v1.Resource("pods"), c.Name))
	}
}

func (api *podAPI) watch(c *call) {
	w := watcher{make(chan []byte, waveSize), c.r.Context().Done()}
	api.mu.Lock()
	api.watchers = append(api.watchers, w)
	w.events <- encode(watch.Bookmark, &v1.Pod{ObjectMeta: metav1.ObjectMeta{
		ResourceVersion: strconv.Itoa(api.version), Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
	}})
	api.mu.Unlock()
	c.w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
	for {
		select {
		case event := <-w.events:
			if _, _ = c.w.Write(event); len(w.events) == 0 {
				_ = http.NewResponseController(c.w).Flush()
			}
		case <-w.gone:
			return
		}
	}
}

func (api *podAPI) bind(c *call) {
	var binding v1.Binding
	body, err := io.ReadAll(c.r.Body)
	if err == nil {
		err = runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, &binding)
	}
	api.mu.Lock()
	defer api.mu.Unlock()
	pod := api.pods[c.Name]
	if err != nil || pod == nil || pod.Spec.NodeName != "" {
		c.fail(apierrors.NewBadRequest(fmt.Sprintf("cannot bind %s: %v", c.Name, err)))
		return
	}
	pod.Spec.NodeName, pod.Status.Phase = binding.Target.Name, v1.PodRunning
	api.publish(watch.Modified, pod)
	api.bound <- pod.Name
	c.w.WriteHeader(http.StatusCreated)
}

func (api *podAPI) create(pod *v1.Pod) {
	api.mu.Lock()
	defer api.mu.Unlock()
	pod.UID, pod.CreationTimestamp, pod.Status.Phase = uuid.NewUUID(), metav1.Now(), v1.PodPending
	api.pods[pod.Name] = pod
	api.publish(watch.Added, pod)
}

func (api *podAPI) deleteAll() {
	api.mu.Lock()
	defer api.mu.Unlock()
	for _, pod := range api.pods {
		api.publish(watch.Deleted, pod)
	}
	clear(api.pods)
}

func (api *podAPI) publish(kind watch.EventType, pod *v1.Pod) {
	api.version++
	pod.ResourceVersion = strconv.Itoa(api.version)
	event := encode(kind, pod)
	for _, w := range api.watchers {
		select {
		case w.events <- event:
		case <-w.gone:
		}
	}
}

func encode(kind watch.EventType, pod *v1.Pod) []byte {
	var frame bytes.Buffer
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	frames := streaming.NewEncoder(info.StreamSerializer.NewFrameWriter(&frame), info.StreamSerializer)
	objects := scheme.Codecs.WithoutConversion().EncoderForVersion(info.Serializer, v1.SchemeGroupVersion)
	if err := restwatch.NewEncoder(frames, objects).Encode(&watch.Event{Type: kind, Object: pod}); err != nil {
		panic(err) // A pod can always be encoded.
	}
	return frame.Bytes()
}
