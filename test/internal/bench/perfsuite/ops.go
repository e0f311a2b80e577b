package perfsuite

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/strict"
)

// reader turns a test case's ops into the steps of one workload.
type reader struct {
	*Workload
	suite      fs.FS
	dir        string
	defaultPod string
	params     params
	// ops is the number read so far, which names a namespace that an op leaves open.
	ops int
}

func newStep(opcode string) Step {
	return map[string]Step{
		"allocResourceClaims":    &AllocateClaims{},
		"barrier":                &Barrier{Stage: Scheduled},
		"churn":                  &Churn{},
		"createAny":              &CreateAny{Objects{Count: 1}},
		"createNamespaces":       &createNamespaces{},
		"createNodes":            &CreateNodes{},
		"createPodSets":          &createPodSets{},
		"createPods":             &CreatePods{},
		"deletePods":             &DeletePods{},
		"startCollectingMetrics": &StartCollecting{},
		"stopCollectingMetrics":  &StopCollecting{},
		"updateAny":              &UpdateAny{Objects: Objects{Count: 1}},
	}[opcode]
}

func (r *reader) readOp(op fields) error {
	var opcode string
	_ = json.Unmarshal(op["opcode"], &opcode) // What is no string is an unknown opcode.
	step := newStep(opcode)
	if step == nil {
		return fmt.Errorf("unknown opcode %s", op["opcode"])
	}
	op, err := r.params.apply(op)
	if err != nil {
		return err
	}
	delete(op, "opcode")
	if count, given := op["count"]; given && json.Unmarshal(count, new(uint32)) != nil {
		return fmt.Errorf("count: must be a whole number that is not negative, not %s", count)
	}
	text, err := json.Marshal(op)
	if err != nil {
		return err
	}
	if err := strict.Unmarshal(text, step); err != nil {
		return err
	}
	return step.complete(r)
}

// add appends the steps of one op.
func (r *reader) add(steps ...Step) {
	r.Steps = append(r.Steps, steps...)
	r.ops++
}

// use notes a namespace, and returns its name.
func (r *reader) use(name string) string {
	if name != "" && !slices.ContainsFunc(r.Namespaces, func(n *v1.Namespace) bool { return n.Name == name }) {
		namespace := &v1.Namespace{}
		namespace.Name = name
		r.Namespaces = append(r.Namespaces, namespace)
	}
	return name
}

func (r *reader) useOrOwn(name string) string {
	return r.use(cmp.Or(name, fmt.Sprintf("namespace-%d", r.ops)))
}

// createNamespaces leaves no step, since all namespaces are made beforehand.
type createNamespaces struct {
	Prefix   string                 `json:"prefix"`
	Count    int                    `json:"count"`
	Template Template[v1.Namespace] `json:"namespaceTemplatePath"`
}

func (s *createNamespaces) complete(r *reader) error {
	if err := s.Template.load(r, plainNamespace, nil); err != nil {
		return err
	}
	for i := range s.Count {
		namespace, err := s.Template.Render(i, s.Count)
		if err != nil {
			return err
		}
		namespace.Name = fmt.Sprintf("%s-%d", s.Prefix, i)
		r.Namespaces = append(r.Namespaces, namespace)
	}
	r.add()
	return nil
}

// createPodSets stands for one op in each of several namespaces.
type createPodSets struct {
	Count  int    `json:"count"`
	Prefix string `json:"namespacePrefix"`
	Op     fields `json:"createPodsOp"`
}

func (s *createPodSets) complete(r *reader) error {
	for i := range s.Count {
		op := fields{"opcode": []byte(`"createPods"`)}
		maps.Copy(op, s.Op)
		op["namespace"] = fmt.Appendf(nil, `"%s-%d"`, s.Prefix, i)
		if err := r.readOp(op); err != nil {
			return err
		}
	}
	return nil
}

func (s *CreateNodes) complete(r *reader) error {
	if s.Label != nil && (s.Allocatable != nil || len(s.Label.Values) == 0) {
		return errors.New("labelNodePrepareStrategy needs values, and no other strategy")
	}
	r.add(s)
	return s.Template.load(r, plainNode, s.TemplateParams)
}

func (s *CreatePods) complete(r *reader) error {
	if s.SkipWait && (s.CollectMetrics || s.SteadyState) {
		return errors.New("skipWaitToCompletion goes with neither collectMetrics nor steadyState")
	}
	s.Namespace = r.useOrOwn(s.Namespace)
	s.Template.path = cmp.Or(s.Template.path, r.defaultPod)
	s.SignatureBatchSize = max(1, s.SignatureBatchSize)
	r.add(s)
	if s.Volume.Given() || s.Claim.Given() {
		if err := cmp.Or(s.Volume.load(r, "", nil), s.Claim.load(r, "", nil)); err != nil {
			return err
		}
	}
	return s.Template.load(r, plainPod, s.TemplateParams)
}

func (o *Objects) load(r *reader) error {
	r.use(o.Namespace)
	return o.Template.load(r, "", o.TemplateParams)
}

func (s *CreateAny) complete(r *reader) error {
	r.add(s)
	return s.load(r)
}

func (s *UpdateAny) complete(r *reader) error {
	r.add(s)
	return s.load(r)
}

func (s *Churn) complete(r *reader) error {
	if s.Mode != Create && (s.Mode != Recreate || s.Number < 1) {
		return fmt.Errorf("unknown mode %q with the number %d", s.Mode, s.Number)
	}
	s.Namespace = r.useOrOwn(s.Namespace)
	s.IntervalMilliseconds = cmp.Or(s.IntervalMilliseconds, 500)
	r.add(s)
	for i := range s.Templates {
		if err := s.Templates[i].load(r, "", nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *Barrier) complete(r *reader) error {
	if s.Stage != Attempted && s.Stage != Scheduled {
		return fmt.Errorf("unknown stageRequirement %q", s.Stage)
	}
	r.add(s)
	return nil
}

func (s *DeletePods) complete(r *reader) error      { r.add(s); return nil }
func (s *AllocateClaims) complete(r *reader) error  { r.add(s); return nil }
func (s *StartCollecting) complete(r *reader) error { r.add(s); return nil }
func (s *StopCollecting) complete(r *reader) error  { r.add(s); return nil }
