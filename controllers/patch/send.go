package patch

import (
	"context"
	"errors"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
)

const (
	// firstRetry is the wait after a write's first transient failure. It doubles up to requeueInterval.
	firstRetry = 2 * time.Second
	// maxRaces is how often a write is sent again at once because other fields of the target changed.
	maxRaces = 50
)

// unsent is a failure that came before the write, and so costs no retry.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

// sendRecorded stores that a write is under way, records its intent, and only then sends it.
func (p *pass) sendRecorded(ctx context.Context, intent audit.Record, e edit) (*patch.Change, *unstructured.Unstructured, error) {
	p.status.PendingWrite = p.live.GetResourceVersion()
	if err := p.save(ctx); err != nil {
		return nil, nil, unsent{err}
	}
	p.records = append(p.records, intent)
	if err := p.flush(ctx); err != nil {
		return nil, nil, unsent{err}
	}
	change, result, err := p.send(ctx, e)
	p.wrote, p.status.LastAttemptTime = true, new(metav1.NewMicroTime(p.Clock.Now()))
	// A write that timed out may have been made all the same.
	if passedOn(err) || apierrors.IsConflict(err) || !target.Transient(err) {
		p.status.PendingWrite = ""
	}
	if err == nil {
		p.live = result
	}
	return change, result, err
}

// send writes against the resourceVersion that was read. If it loses a race, it reads again and goes
// on at once, as long as the edit still comes to the same fields and values.
func (p *pass) send(ctx context.Context, e edit, options ...client.PatchOption) (*patch.Change, *unstructured.Unstructured, error) {
	change, err := e(p.live.Object)
	if err != nil {
		return nil, nil, err
	}
	for range maxRaces {
		result, err := p.targets().Write(ctx, change.Before, change.After, p.spec.TargetRef.Subresource, options...)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return change, result, err
		}
		fresh, readErr := p.targets().Read(ctx, p.object.Target())
		if readErr != nil || fresh.GetUID() != p.live.GetUID() || p.pause(fresh.Object) != p.pause(p.live.Object) {
			break
		}
		if fresh.GetResourceVersion() == p.live.GetResourceVersion() {
			// No race explains the answer.
			return nil, nil, err
		}
		again, err := e(fresh.Object)
		if err != nil || !reflect.DeepEqual(again.Fields, change.Fields) {
			break
		}
		p.live, change = fresh, again
	}
	return nil, nil, errOvertaken
}

// failed turns the failure of a dry run or a write into a verdict. rejected is the reason for a refusal.
func (p *pass) failed(rejected string, err error) error {
	if passedOn(err) {
		return err
	}
	if target.DeniedByRBAC(err) {
		return p.denied("patch", p.spec.TargetRef.Subresource)
	}
	if !target.Transient(err) {
		return because(rejected, "The API server refused the change to %s: %v.", p.object.Target(), err)
	}
	p.status.LastAttemptTime = new(metav1.NewMicroTime(p.Clock.Now()))
	if limit := ptr.Deref(p.spec.RetryAmount, 3); limit > 0 && p.status.RetryCount >= limit {
		return because(v1alpha1.ReasonRetryLimitExceeded, "The write to %s failed %d times: %v.", p.object.Target(), limit+1, err)
	}
	p.status.RetryCount++
	return because(v1alpha1.ReasonRetrying, "The write to %s failed and will be tried again: %v.", p.object.Target(), err)
}

// passedOn reports whether an error is anything but the API server's answer to a write.
func passedOn(err error) bool {
	_, isVerdict := errors.AsType[*verdict](err)
	_, isUnsent := errors.AsType[unsent](err)
	return isVerdict || isUnsent || errors.Is(err, errOvertaken)
}

func (p *pass) retryDue() bool {
	return p.status.RetryCount == 0 || p.status.LastAttemptTime == nil ||
		p.reached(p.status.LastAttemptTime.Add(patch.Doubled(firstRetry, p.status.RetryCount, p.requeueInterval())))
}
