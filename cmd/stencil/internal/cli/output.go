package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// Format is a value of the -o flag.
type Format string

// The output formats. Text is the default.
const (
	Text Format = ""
	Wide Format = "wide"
	Name Format = "name"
	CSV  Format = "csv"
	JSON Format = "json"
	YAML Format = "yaml"
)

// AddOutputFlag gives cmd an -o flag that takes one of the allowed formats.
func AddOutputFlag(cmd *cobra.Command, format *Format, allowed ...Format) {
	value := &formatValue{format: format}
	for _, f := range allowed {
		value.allowed = append(value.allowed, string(f))
	}
	cmd.Flags().VarP(value, "output", "o", "Output format: "+strings.Join(value.allowed, ", "))
	CompleteFlag(cmd, "output", cobra.FixedCompletions(value.allowed, cobra.ShellCompDirectiveNoFileComp))
}

// CompleteFlag sets how the shell completes the values of one of cmd's flags.
func CompleteFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // the flag's name is misspelt
	}
}

// Structured reports whether the format is one that Encode writes.
func (f Format) Structured() bool { return f == JSON || f == YAML }

// Encode writes v as YAML if that is the format, and else as indented JSON.
func (f Format) Encode(w io.Writer, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	data = append(term.SafeJSON(data), '\n')
	if f == YAML {
		if data, err = yaml.JSONToYAML(data); err != nil {
			return err
		}
	}
	_, err = w.Write(data)
	return err
}

type formatValue struct {
	format  *Format
	allowed []string
}

func (v *formatValue) String() string { return string(*v.format) }
func (v *formatValue) Type() string   { return "format" }

func (v *formatValue) Set(s string) error {
	if !slices.Contains(v.allowed, s) {
		return fmt.Errorf("must be one of %s", strings.Join(v.allowed, ", "))
	}
	*v.format = Format(s)
	return nil
}
