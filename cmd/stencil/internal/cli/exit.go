package cli

import (
	"errors"
	"fmt"
)

// The program's exit codes.
const (
	// ExitOK means that the command did its job.
	ExitOK = 0
	// ExitFailed means that it could not, as when the cluster is unreachable.
	ExitFailed = 1
	// ExitUsage means that the command line is wrong.
	ExitUsage = 2
	// ExitNo means that a check ran to its end, and its answer is no.
	ExitNo = 3
	// ExitInterrupted means that a signal cut the command short.
	ExitInterrupted = 130
)

type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// Usagef returns an error that ends the program with ExitUsage.
func Usagef(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), ExitUsage}
}

// Nof returns an error that ends the program with ExitNo.
func Nof(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), ExitNo}
}

// ExitCode returns the exit code for a command's result.
func ExitCode(err error) int {
	if err == nil {
		return ExitOK
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return ExitFailed
}
