package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func addDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "dir", "", "directory for the logs (default: a temporary one)")
}

// inDir calls run with dir, or else with a temporary directory that is kept only
// if it holds the logs of a failure.
func inDir(cmd *cobra.Command, dir string, run func(dir string) error) error {
	if dir != "" {
		return run(dir)
	}
	dir, err := os.MkdirTemp("", "stencil-sandbox-")
	if err != nil {
		return err
	}
	err = run(dir)
	if logs, _ := os.ReadDir(dir); err != nil && cmd.Context().Err() == nil && len(logs) > 0 {
		return fmt.Errorf("%w\nThe logs are in %s", err, dir)
	}
	_ = os.RemoveAll(dir) // The system clears its temporary files in the end.
	return err
}
