package remedy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/target"
)

// The most bytes of a message and of a diff that go into a status.
const (
	maxMessage = 2 << 10
	maxDiff    = 16 << 10
)

var (
	// errOvertaken ends a pass whose patch has changed under it. The next one starts from the new state.
	errOvertaken = errors.New("the patch has changed")
	// errUnconfirmedRule is a rule with consequences that its approvers have not been shown.
	errUnconfirmedRule = refuse("The rule needs RespectIgnoreDifferences=true, which also wakes other rules.")
	errNoForge         = obstacle("Countersign has no GitHub credentials.")
)

// refuse returns an error that ends a remedy, even one whose pull request is open.
func refuse(format string, args ...any) error {
	return &forge.Failure{Message: fmt.Sprintf(format, args...), Refused: true}
}

// obstacle returns an error that ends a remedy before it is open. An open one waits for it to be cleared.
func obstacle(format string, args ...any) error {
	return &forge.Failure{Message: fmt.Sprintf(format, args...), Lasting: true}
}

// refused reports whether the error is a definite no from a repository, an owner or a policy.
func refused(err error) bool {
	failure, fromGit := errors.AsType[*forge.Failure](err)
	_, fromOwner := errors.AsType[*gitops.Refusal](err)
	_, fromPolicy := errors.AsType[*approvals.Refusal](err)
	return fromGit && failure.Refused || fromOwner || fromPolicy
}

// lasting reports whether trying again is of no use until someone steps in.
func lasting(err error) bool {
	var judged interface{ Permanent() bool }
	if errors.As(err, &judged) {
		return judged.Permanent()
	}
	return err != nil && (refused(err) || !target.Transient(err))
}

// withDiff gives a refusal the edit that it stops.
func withDiff(err error, diff string) error {
	if !refused(err) {
		return err
	}
	return &forge.Failure{Message: err.Error(), Refused: true, Diff: diff}
}

// byHand returns the change to make by hand that goes with a refusal, if any.
func byHand(err error) string {
	if failure, ok := errors.AsType[*forge.Failure](err); ok {
		return shorten(failure.Diff, maxDiff)
	}
	return ""
}

// sentence makes an error fit for a status.
func sentence(err error) string {
	text := shorten(strings.Join(strings.Fields(err.Error()), " "), maxMessage)
	return strings.TrimSuffix(text, ".") + "."
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "… (cut short)"
}
