package cli

import (
	"context"
	"errors"
	"fmt"
)

// The exit codes. docs/cli.md lists them, and scripts rely on them.
const (
	// ExitError says that the command could not do its work.
	ExitError = 1
	// ExitUsage says that the command line or an input file is wrong, and that nothing was changed.
	ExitUsage = 2
	// ExitNo says that the command worked and the answer is no: a refusal, a rejection, a failed check.
	ExitNo = 3
	// ExitTimeout says that a wait ended before the outcome was known.
	ExitTimeout = 4
	// ExitInterrupted is what a shell reports after Ctrl-C.
	ExitInterrupted = 130
)

type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// Exit gives an error its exit code. Nil stays nil.
func Exit(code int, err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, code}
}

// Usagef returns an error that exits with ExitUsage.
func Usagef(format string, args ...any) error {
	return Exit(ExitUsage, fmt.Errorf(format, args...))
}

// ExitCode returns the code with which the program ends after err.
func ExitCode(err error) int {
	// Not any error with an ExitCode method: a child process's code would read as one of ours.
	if coded, ok := errors.AsType[exitError](err); ok {
		return coded.code
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		return ExitInterrupted
	}
	return ExitError
}
