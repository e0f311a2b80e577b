// Package perfsuite reads the workloads of scheduler_perf, Kubernetes' own
// benchmark of kube-scheduler. The package play runs them.
//
// It reads strictly: a workload with an op, a field or a parameter that it does
// not know is left out, with that as the reason.
package perfsuite

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"

	v1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/internal/strict"
)

const configFile = "performance-config.yaml"

// Workload is a test case at one of its sizes.
type Workload struct {
	Case, Name string
	// LeftOut is why it cannot be run. The fields below count only without it.
	LeftOut error

	// FeatureGates are those that it turns off, such as "A=false,B=false".
	FeatureGates string
	// Profile is nil for kube-scheduler's default profile.
	Profile *configv1.KubeSchedulerProfile
	// Namespaces are all that its steps use.
	Namespaces []*v1.Namespace
	Steps      []Step
	Traits
}

// testCase is an entry of a config file.
type testCase struct {
	Name                   string            `json:"name"`
	FeatureGates           map[string]bool   `json:"featureGates"`
	SchedulerConfigPath    string            `json:"schedulerConfigPath"`
	DefaultPodTemplatePath string            `json:"defaultPodTemplatePath"`
	WorkloadTemplate       []fields          `json:"workloadTemplate"`
	Workloads              []json.RawMessage `json:"workloads"`

	// These only choose and judge runs in upstream's CI.
	Labels                         []string        `json:"labels"`
	MetricsCollectorConfig         json.RawMessage `json:"metricsCollectorConfig"`
	DefaultThresholdMetricSelector json.RawMessage `json:"defaultThresholdMetricSelector"`
}

// variant is an entry of a test case's workloads.
type variant struct {
	Name         string          `json:"name"`
	FeatureGates map[string]bool `json:"featureGates"`
	Params       fields          `json:"params"`

	// These only choose and judge runs in upstream's CI.
	Labels                  []string        `json:"labels"`
	Threshold               json.RawMessage `json:"threshold"`
	ThresholdMetricSelector json.RawMessage `json:"thresholdMetricSelector"`
}

// fields is a JSON object whose values are not decoded yet.
type fields map[string]json.RawMessage

// Read returns the workloads of every config file of a suite, in their order.
func Read(suite fs.FS) (workloads []*Workload, err error) {
	err = fs.WalkDir(suite, ".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || path.Base(file) != configFile {
			return err
		}
		var cases []json.RawMessage
		if err := readYAML(suite, file, &cases); err != nil {
			return err
		}
		for _, text := range cases {
			workloads = append(workloads, readCase(suite, path.Dir(file), text)...)
		}
		return nil
	})
	if err == nil && len(workloads) == 0 {
		err = errors.New("found no " + configFile + " with workloads")
	}
	return workloads, err
}

func readYAML[T any](suite fs.FS, file string, into *T) error {
	text, err := fs.ReadFile(suite, file)
	if err != nil {
		return err
	}
	if text, err = yaml.YAMLToJSONStrict(text); err == nil {
		err = strict.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

func readCase(suite fs.FS, dir string, text []byte) (workloads []*Workload) {
	// Decoding goes on past a field that it refuses, so the names are still known.
	var c testCase
	caseErr := strict.Unmarshal(text, &c)
	if caseErr != nil && len(c.Workloads) == 0 {
		return []*Workload{{Case: c.Name, LeftOut: caseErr}}
	}
	for _, text := range c.Workloads {
		var v variant
		err := errors.Join(caseErr, strict.Unmarshal(text, &v))
		w := &Workload{Case: c.Name, Name: v.Name, LeftOut: err}
		if err == nil {
			w.LeftOut = w.read(suite, dir, c, v)
		}
		workloads = append(workloads, w)
	}
	return workloads
}

func (w *Workload) read(suite fs.FS, dir string, c testCase, v variant) (err error) {
	gates := map[string]bool{}
	maps.Copy(gates, c.FeatureGates)
	maps.Copy(gates, v.FeatureGates)
	if w.FeatureGates, err = gatesTurnedOff(gates); err != nil {
		return err
	}
	if c.SchedulerConfigPath != "" {
		if w.Profile, err = readProfile(suite, path.Join(dir, c.SchedulerConfigPath)); err != nil {
			return err
		}
	}
	r := &reader{Workload: w, suite: suite, dir: dir, defaultPod: c.DefaultPodTemplatePath, params: newParams(v.Params)}
	for i, op := range c.WorkloadTemplate {
		if err := r.readOp(op); err != nil {
			return fmt.Errorf("op %d: %w", i, err)
		}
	}
	if err := r.params.allUsed(); err != nil {
		return err
	}
	w.Traits, err = traitsOf(w.Steps)
	return err
}
