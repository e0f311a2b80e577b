package snapshot

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/config"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/manifest"
	"github.com/stencil-scheduler/stencil/internal/siblings"
)

// headerKind has the file format's version. Files are kept, so every later
// release has to read this one.
var headerKind = schema.GroupVersionKind{Group: "snapshot.stencil.sh", Version: "v1", Kind: "Snapshot"}

// header is a file's first line. Its name is the scheduler's. One object a line follows.
type header struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	// Objects counts the lines that follow, to tell a file that was cut short.
	Objects int             `json:"objects"`
	Config  json.RawMessage `json:"config"`
}

func (h *header) DeepCopyObject() runtime.Object {
	c := *h
	h.DeepCopyInto(&c.ObjectMeta)
	return &c
}

func init() { manifest.Scheme.AddKnownTypeWithName(headerKind, &header{}) }

// Snapshot is a cluster at one moment, and the scheduler that it is seen by.
type Snapshot struct {
	Taken     time.Time
	Scheduler string
	Config    configv1alpha1.Configuration
	Objects   []client.Object
}

// Write writes what Strip leaves of the snapshot.
func (s *Snapshot) Write(w io.Writer) error {
	settings := s.Config
	settings.Admission.Webhook = configv1alpha1.Webhook{} // A URL may hold a password.
	settings.Admission.Mode = ""
	encoded, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	h := &header{ObjectMeta: metav1.ObjectMeta{Name: s.Scheduler, CreationTimestamp: metav1.NewTime(s.Taken)}, Objects: len(s.Objects), Config: encoded}
	h.SetGroupVersionKind(headerKind)
	buffered := bufio.NewWriter(w)
	lines := json.NewEncoder(buffered)
	err = lines.Encode(h)
	for i := 0; i < len(s.Objects) && err == nil; i++ {
		err = lines.Encode(Strip(s.Objects[i]))
	}
	return errors.Join(err, buffered.Flush())
}

// ReadFiles reads manifests as manifest.Read does. A snapshot among them, of
// which there may be one, is returned apart.
func ReadFiles(paths []string, stdin io.Reader) (*Snapshot, *manifest.Set, error) {
	kinds := []schema.GroupVersionKind{headerKind}
	for _, k := range Kinds {
		kinds = append(kinds, k.GroupVersionKind)
	}
	set, err := manifest.ReadTrimmed(paths, stdin, stripDumped(), kinds...)
	if err != nil {
		return nil, nil, err
	}
	var (
		found *Snapshot
		rest  []manifest.Object
	)
	for left := set.Objects; len(left) > 0; {
		first := left[0]
		left = left[1:]
		h, isHeader := first.Object.(*header)
		switch {
		case !isHeader:
			rest = append(rest, first)
			continue
		case found != nil:
			return nil, nil, fmt.Errorf("%s: a second snapshot starts, and only one is allowed", first.Source)
		}
		if found, err = h.open(first.File, left); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", first.File, err)
		}
		left = left[h.Objects:]
	}
	set.Objects = rest
	return found, set, nil
}

// stripDumped keeps of a cluster's pod what a snapshot would. Any other is still to be admitted, by rules that may read all of it.
func stripDumped() func(client.Object) client.Object {
	var index siblings.Index
	return func(obj client.Object) client.Object {
		if _, isPod := obj.(*v1.Pod); !isPod || obj.GetUID() == "" {
			return obj
		}
		pod := Strip(obj).(*v1.Pod)
		index.Share(pod)
		return pod
	}
}

func (h *header) open(file string, following []manifest.Object) (*Snapshot, error) {
	if h.Objects < 0 || h.Objects > len(following) || h.Objects > 0 && following[h.Objects-1].File != file {
		return nil, fmt.Errorf("the snapshot is cut short: it should hold %d objects", h.Objects)
	}
	settings, err := config.Parse(h.Config, h.Name)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	s := &Snapshot{Taken: h.CreationTimestamp.Time, Scheduler: h.Name, Config: settings.Configuration}
	for _, obj := range following[:h.Objects] {
		s.Objects = append(s.Objects, obj.Object)
	}
	return s, nil
}
