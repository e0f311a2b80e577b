package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

// trial names one run to the process that is to do it.
type trial struct {
	Settings  Settings
	Scenario  string
	Contender string
	Profiles  Profiles
}

// trialCommand reads a trial from its input and writes the sample to its output.
func trialCommand(catalogue Catalogue) *cobra.Command {
	return &cobra.Command{
		Use:    "trial",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var t trial
			if err := json.NewDecoder(cmd.InOrStdin()).Decode(&t); err != nil {
				return fmt.Errorf("reading the trial: %w", err)
			}
			picked, _, err := options{scenarios: []string{t.Scenario}, contenders: []string{t.Contender}}.pick(catalogue(t.Settings))
			if err != nil {
				return err
			}
			sample, err := picked[0].Contenders[0].Run(cmd.Context(), t.Profiles)
			if err != nil {
				return err
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(sample)
		},
	}
}

// isolator returns a function that runs this program again, as the given
// trial command.
func isolator(command *cobra.Command) func(context.Context, trial) (results.Sample, error) {
	return func(ctx context.Context, t trial) (results.Sample, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		input, err := json.Marshal(t)
		if err != nil {
			return nil, err
		}
		var complaint bytes.Buffer
		child := exec.CommandContext(ctx, self, strings.Fields(command.CommandPath())[1:]...)
		child.Stdin, child.Stderr = bytes.NewReader(input), &complaint
		output, err := child.Output()
		if err != nil {
			return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(complaint.Bytes()))
		}
		var sample results.Sample
		if err := json.Unmarshal(output, &sample); err != nil {
			return nil, fmt.Errorf("reading the sample: %w", err)
		}
		return sample, nil
	}
}
