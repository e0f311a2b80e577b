// Package config reads the file that --config names: Stencil's own
// Configuration, or a KubeSchedulerConfiguration as kube-scheduler takes it.
// Nothing in the file is ignored in silence.
package config

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeschedulerv1 "k8s.io/kube-scheduler/config/v1"
	kjson "sigs.k8s.io/json"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/document"
	"github.com/stencil-scheduler/stencil/internal/strict"
	"github.com/stencil-scheduler/stencil/policies"
)

// MaxSizeMiB is the most that a ConfigMap can hold.
const MaxSizeMiB = 1

// File is a config file that has been read and found valid.
type File struct {
	// Configuration has its defaults filled in.
	configv1alpha1.Configuration
	// Given is the admission section without them.
	Given configv1alpha1.Admission
	// NoEffect lists the harmless fields that Stencil does not use.
	NoEffect []Note

	// profilePath is where the file has Scheduler.Profile.
	profilePath string
}

// Note says why a field has no effect.
type Note struct{ Field, Reason string }

// Load reads the config of the named scheduler. An empty path gives the
// defaults. An error names the file, the field and the reason.
func Load(path, schedulerName string) (file *File, err error) {
	var text []byte
	if path != "" {
		text, err = document.ReadFile(path, MaxSizeMiB)
	}
	if err == nil {
		file, err = Parse(text, schedulerName)
	}
	if err != nil {
		return nil, fmt.Errorf("config file %s: %w", path, err)
	}
	return file, nil
}

// Parse is Load for the text of a file.
func Parse(text []byte, schedulerName string) (*File, error) {
	content, err := onlyDocument(text)
	if err != nil {
		return nil, err
	}
	file, err := decode(content, schedulerName)
	if err != nil {
		return nil, err
	}
	file.Given = file.Admission
	file.SetDefaults()
	if _, err := policies.Offline(file.Configuration); err != nil {
		return nil, err
	}
	if err := errors.Join(validateGangs(file.Gangs), validateShards(file.Shards)); err != nil {
		return nil, err
	}
	return file, file.checkScheduler()
}

func decode(content []byte, schedulerName string) (*File, error) {
	var meta metav1.TypeMeta
	if err := kjson.UnmarshalCaseSensitivePreserveInts(content, &meta); err != nil {
		return nil, strict.Explain(content, &meta, err)
	}
	switch meta.Kind {
	case "", configv1alpha1.Kind:
		if err := checkVersion(meta, configv1alpha1.APIVersion); err != nil {
			return nil, err
		}
		own, err := decodeStrictly[configv1alpha1.Configuration](content)
		return &File{Configuration: own, profilePath: ownProfilePath}, err
	case kubeSchedulerKind:
		if err := checkVersion(meta, kubeschedulerv1.SchemeGroupVersion.String()); err != nil {
			return nil, err
		}
		return fromKubeScheduler(content, schedulerName)
	}
	return nil, fmt.Errorf("kind: must be %s or %s, not %q", configv1alpha1.Kind, kubeSchedulerKind, meta.Kind)
}

func checkVersion(meta metav1.TypeMeta, want string) error {
	if meta.APIVersion != "" && meta.APIVersion != want {
		return fmt.Errorf("apiVersion: must be %s, not %q", want, meta.APIVersion)
	}
	return nil
}
