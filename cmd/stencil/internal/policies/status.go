package policies

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// status is what "status -o json" prints.
type status struct {
	Installed bool `json:"installed"`
	// Modes has two entries while a switch is unfinished.
	Modes   []configv1alpha1.AdmissionMode `json:"modes,omitempty"`
	Guards  configv1alpha1.GuardAction     `json:"guards,omitempty"`
	Objects []objectStatus                 `json:"objects,omitempty"`
	Drifted bool                           `json:"drifted"`
	Stamped bool                           `json:"stamped"`
	// Probe says where the probe pod was stamped, or why it was not.
	Probe string `json:"probe,omitempty"`
}

type objectStatus struct {
	Name  string `json:"name"`
	State string `json:"state"`
}

var states = map[install.Action]string{
	install.Keep: "current", install.Create: "missing", install.Update: "differs", install.Delete: "left over",
}

func newStatusCommand(env *cli.Env) *cobra.Command {
	var s settings
	var format cli.Format
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is installed, and whether it works",
		Long: `Show what is installed and in which mode, whether it has drifted, and whether a
dry-run pod is stamped. The exit code is 3 unless all is well.

Drift is any difference from what this version would install: with --config if
given, and else with the settings of the last "enable".`,
		Example: `  # Is admission working?
  stencil policies status

  # Does the cluster match this file?
  stencil policies status --config stencil.yaml -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return showStatus(cmd.Context(), env, &s, format) },
	}
	s.addInstallFlags(cmd)
	cli.AddOutputFlag(cmd, &format, cli.JSON, cli.YAML)
	return cmd
}

func showStatus(ctx context.Context, env *cli.Env, settings *settings, format cli.Format) error {
	s, err := connect(ctx, env)
	if err != nil {
		return err
	}
	st, err := s.status(ctx, settings)
	if err != nil {
		return err
	}
	if format.Structured() {
		err = format.Encode(env.Out, st)
	} else {
		err = st.print(env)
	}
	switch {
	case err != nil:
		return err
	case !st.Installed:
		return cli.Nof("the policies are not enabled: run '%s policies enable'", env.Program)
	case st.Drifted:
		return cli.Nof("the policies have drifted: '%s policies enable', with your config and flags, restores them", env.Program)
	case !st.Stamped:
		return cli.Nof("the policies are installed, but the probe failed")
	}
	return nil
}

func (s *session) status(ctx context.Context, settings *settings) (status, error) {
	if len(s.installed) == 0 {
		return status{}, nil
	}
	st := status{Installed: true, Modes: install.Modes(s.installed)}
	cfg, err := s.expected(settings)
	if err != nil {
		return st, err
	}
	if cfg.Mode == configv1alpha1.ModeAuto && len(st.Modes) == 1 {
		cfg.Mode = st.Modes[0]
	}
	if cfg, err = s.complete(ctx, cfg); err != nil {
		return st, err
	}
	wanted, err := objectsFor(cfg)
	if err != nil {
		return st, err
	}
	for _, step := range slices.Concat(install.Plan(s.installed, wanted)) {
		st.Objects = append(st.Objects, objectStatus{Name: step.Name(), State: states[step.Action]})
		st.Drifted = st.Drifted || step.Action != install.Keep
	}
	st.Guards = cfg.Guards
	st.Stamped, st.Probe = s.probe(ctx)
	return st, nil
}

// expected returns the settings against which to judge drift.
func (s *session) expected(settings *settings) (configv1alpha1.Admission, error) {
	var recorded configv1alpha1.Admission
	for _, object := range s.installed {
		if text := object.GetAnnotations()[v1alpha1.AdmissionConfigAnnotation]; text != "" && settings.file == "" {
			if err := json.Unmarshal([]byte(text), &recorded); err != nil {
				return recorded, fmt.Errorf("annotation %s of %s: %w", v1alpha1.AdmissionConfigAnnotation, object.GetName(), err)
			}
			return settings.override(recorded)
		}
	}
	return settings.load()
}

// probe asks each mechanism, and then tries an enabled namespace, which also
// tests the selectors that real pods meet.
func (s *session) probe(ctx context.Context) (stamped bool, detail string) {
	if err := s.InForce(ctx, s.installed); err != nil {
		return false, err.Error()
	}
	enabled, err := s.conn.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{
		LabelSelector: v1alpha1.SchedulingLabel + "=" + v1alpha1.SchedulingEnabled,
		FieldSelector: "status.phase=Active,metadata.name!=" + metav1.NamespaceSystem + ",metadata.name!=" + v1alpha1.SystemNamespace,
		Limit:         1,
	})
	if err == nil && len(enabled.Items) > 0 {
		// A quota or a guard there may refuse the pod, which says nothing about the stamp.
		if stamped, err := s.Stamps(ctx, enabled.Items[0].Name); err == nil {
			return stamped, "in namespace " + enabled.Items[0].Name
		}
	}
	return true, "in namespace " + v1alpha1.SystemNamespace
}

func (st status) print(env *cli.Env) error {
	if !st.Installed {
		env.Printf("Policies: not installed")
		return nil
	}
	var modes []string
	for _, mode := range st.Modes {
		modes = append(modes, string(mode))
	}
	rows, drifted := [][]string{{"OBJECT", "STATE"}}, 0
	for _, object := range st.Objects {
		rows = append(rows, []string{object.Name, object.State})
		if object.State != states[install.Keep] {
			drifted++
		}
	}
	drift, probe := "none", "stamped"
	if st.Drifted {
		drift = term.Count(drifted, "object")
	}
	if !st.Stamped {
		probe = "not stamped"
	}
	env.Printf("Mode:   %s", cmp.Or(strings.Join(modes, " and "), "none"))
	env.Printf("Guards: %s", st.Guards)
	env.Printf("Drift:  %s", drift)
	env.Printf("Probe:  %s (%s)", probe, st.Probe)
	env.Printf("")
	return term.WriteTable(env.Out, rows)
}
