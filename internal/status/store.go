package status

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/headline"
)

// The paces at which a write is tried again after a conflict.
var (
	// Brief suits a writer that will be called again anyway.
	Brief = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1, Jitter: 0.1, Steps: 6}
	// Patient suits a write that nothing will repeat, such as a vote or the record of a message that was sent.
	Patient = wait.Backoff{Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1, Steps: 12}
)

// ErrUnchanged is what a change returns to have Update succeed without a write.
var ErrUnchanged = errors.New("there is nothing to store")

// ErrReplaced means that the object has given way to a namesake. To apierrors.IsNotFound it is gone.
var ErrReplaced error = &apierrors.StatusError{ErrStatus: metav1.Status{
	Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound,
	Message: "it was deleted, and another has taken its name",
}}

// Client writes statuses. Its reads must not come from a cache, which would only repeat the conflict.
type Client interface {
	client.Reader
	client.StatusClient
}

// Store writes the status once, with its headline, and leaves object as the server has it. It fails with a conflict if anything
// in the object has changed since it was read, so success proves that what was decided from it still holds.
func Store(ctx context.Context, c client.StatusClient, object client.Object) error {
	switch stored := object.(type) {
	case v1alpha1.Patch:
		stored.GetStatus().Headline = headline.OfPatch(stored).Words
	case *v1alpha1.Proposal:
		line, _ := headline.OfProposal(stored, headline.Changes(stored))
		stored.Status.Headline = line.Words
	}
	return c.Status().Update(ctx, object)
}

// Update stores what change makes of a copy of read. After a conflict it reads the object again and calls change with
// that, so change is the place to check that the write is still wanted: its error ends the update.
// Update returns the newest version that it saw, also beside an error, and never alters read.
func Update[T client.Object](ctx context.Context, c Client, read T, pace wait.Backoff, change func(T) error) (T, error) {
	newest, err := Write(ctx, c, read, pace, func(object T) error {
		if err := change(object); err != nil {
			return err
		}
		return Store(ctx, c, object)
	})
	if errors.Is(err, ErrUnchanged) {
		return newest, nil
	}
	return newest, err
}

// Write is Update for an attempt that sends its own resourceVersion-checked request, such as for a finalizer.
func Write[T client.Object](ctx context.Context, live client.Reader, read T, pace wait.Backoff, attempt func(T) error) (T, error) {
	newest, stale := read, false
	err := Retry(pace, func() error {
		if stale {
			fresh, err := reread(ctx, live, read)
			if err != nil {
				return err
			}
			newest = fresh
		}
		stale = true
		object := newest.DeepCopyObject().(T)
		if err := attempt(object); err != nil {
			return err
		}
		newest = object
		return nil
	})
	return newest, err
}

// Retry repeats an attempt while it ends in a conflict. It is for one that does its own reading.
func Retry(pace wait.Backoff, attempt func() error) error {
	return retry.RetryOnConflict(pace, attempt)
}

// reread decodes into an empty object, as a filled one would keep the fields that were removed meanwhile.
func reread[T client.Object](ctx context.Context, live client.Reader, read T) (T, error) {
	fresh := reflect.New(reflect.TypeOf(read).Elem()).Interface().(T)
	if err := live.Get(ctx, client.ObjectKeyFromObject(read), fresh); err != nil {
		return read, err
	}
	if fresh.GetUID() != read.GetUID() {
		return read, ErrReplaced
	}
	return fresh, nil
}
