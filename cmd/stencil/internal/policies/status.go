package policies

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/ruleset"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// status is what "status -o json" prints.
type status struct {
	Installed bool `json:"installed"`
	// Modes has two entries while a switch is unfinished.
	Modes  []configv1alpha1.AdmissionMode `json:"modes,omitempty"`
	Guards configv1alpha1.GuardAction     `json:"guards,omitempty"`
	// Rules are the operator's own, and those of the pack that are on.
	Rules   []string       `json:"rules,omitempty"`
	Objects []objectStatus `json:"objects,omitempty"`
	Drifted bool           `json:"drifted"`
	Stamped bool           `json:"stamped"`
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

Drift is any difference from what this version would install: with exactly the
rules of --config and -f if they are given, and else with the installed ones.`,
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
	given, err := settings.read(env)
	if err != nil {
		return err
	}
	s, err := connect(ctx, env)
	if err != nil {
		return err
	}
	st, err := s.status(ctx, settings, given)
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
		return cli.Nof("the policies have drifted: '%s policies enable', with the same flags, restores them", env.Program)
	case !st.Stamped:
		return cli.Nof("the policies are installed, but the probe failed")
	}
	return nil
}

func (s *session) status(ctx context.Context, settings *settings, given *ruleset.Set) (status, error) {
	if len(s.installed) == 0 {
		return status{}, nil
	}
	st := status{Installed: true, Modes: install.Modes(s.installed)}
	settings.prune = settings.file != "" || len(settings.paths) > 0
	cfg, wanted, err := s.wanted(ctx, settings, given)
	if err != nil {
		return st, err
	}
	for _, rule := range s.recorded.Rules() {
		st.Rules = append(st.Rules, rule.RuleName())
	}
	for _, step := range slices.Concat(install.Plan(s.installed, wanted)) {
		st.Objects = append(st.Objects, objectStatus{Name: step.Name(), State: states[step.Action]})
		st.Drifted = st.Drifted || step.Changes()
	}
	st.Guards = cfg.Guards
	st.Stamped, st.Probe = s.probe(ctx)
	return st, nil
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
	if len(st.Rules) > 0 {
		env.Printf("Rules:  %s", strings.Join(st.Rules, ", "))
	}
	env.Printf("Drift:  %s", drift)
	env.Printf("Probe:  %s (%s)", probe, st.Probe)
	env.Printf("")
	return term.WriteTable(env.Out, rows)
}
