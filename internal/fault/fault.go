// Package fault sorts what stops a pull request or an ignore rule into refusals, lasting obstacles and passing faults,
// and words it for a status.
package fault

import (
	"errors"
	"fmt"
	"strings"

	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/text/clip"
)

// The most bytes of a message and of a diff that go into a status.
const (
	MaxMessage = 2 << 10
	MaxDiff    = 16 << 10
)

// Refuse returns an error that ends the work, even if its pull request is open.
func Refuse(format string, args ...any) error {
	return &forge.Failure{Message: fmt.Sprintf(format, args...), Refused: true}
}

// Obstacle returns an error that ends the work before it is open. An open pull request waits for it to be cleared.
func Obstacle(format string, args ...any) error {
	return &forge.Failure{Message: fmt.Sprintf(format, args...), Lasting: true}
}

// Refused reports whether the error is a definite no from a repository, an owner or a policy.
func Refused(err error) bool {
	failure, fromGit := errors.AsType[*forge.Failure](err)
	_, fromOwner := errors.AsType[*gitops.Refusal](err)
	_, fromPolicy := errors.AsType[*approvals.Refusal](err)
	return fromGit && failure.Refused || fromOwner || fromPolicy
}

// Lasting reports whether trying again is of no use until someone steps in.
func Lasting(err error) bool {
	var judged interface{ Permanent() bool }
	if errors.As(err, &judged) {
		return judged.Permanent()
	}
	return err != nil && (Refused(err) || !target.Transient(err))
}

// Passing returns the error if another try may succeed, and otherwise nil.
func Passing(err error) error {
	if Lasting(err) {
		return nil
	}
	return err
}

// WithDiff gives a refusal the edit that it stops.
func WithDiff(err error, diff string) error {
	if !Refused(err) {
		return err
	}
	return &forge.Failure{Message: err.Error(), Refused: true, Diff: diff}
}

// ByHand returns the change to make by hand that goes with a refusal, if any.
func ByHand(err error) string {
	if failure, ok := errors.AsType[*forge.Failure](err); ok {
		return clip.Text(failure.Diff, MaxDiff)
	}
	return ""
}

// Sentence makes an error fit for a status.
func Sentence(err error) string {
	text := clip.Text(strings.Join(strings.Fields(err.Error()), " "), MaxMessage)
	return strings.TrimSuffix(text, ".") + "."
}
