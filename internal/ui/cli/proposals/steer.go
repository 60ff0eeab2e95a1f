package proposals

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/view"
)

const pollInterval = 200 * time.Millisecond

func reapplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reapply PATCH|PROPOSAL",
		Short: "Apply an approved patch again, with its retries and repairs reset",
		Example: `  countersign reapply clusterobjectpatch/batch-limit
  countersign reapply agents/raise-batch-limit`,
		Args: cobra.ExactArgs(1),
	}
	timeout := cmd.Flags().Duration("timeout", serverPatience, "how long to wait for the result; 0 does not wait")
	kube := connected(cmd, func(ctx context.Context, s *session, args []string) error {
		object, err := s.get(ctx, args[0])
		if err != nil {
			return err
		}
		patches, err := s.livePatches(ctx, object)
		for _, p := range patches {
			err = errors.Join(err, s.reapply(ctx, p, *timeout))
		}
		return err
	})
	cmd.ValidArgsFunction = completeNames(kube, hasPatches, true)
	return cmd
}

func (s *session) reapply(ctx context.Context, p v1alpha1.Patch, timeout time.Duration) error {
	if err := s.annotate(ctx, p, map[string]*string{v1alpha1.AnnotationApplyPatch: new("true")}); err != nil {
		return err
	}
	if timeout <= 0 {
		return s.say("%s starts a new cycle.", nameOf(p))
	}
	s.progress("Waiting for %s to start a new cycle.", nameOf(p))
	cycle, key := p.GetStatus().Cycle, p.Ref().Key()
	err := wait.PollUntilContextTimeout(ctx, pollInterval, timeout, false, func(ctx context.Context) (bool, error) {
		current := v1alpha1.NewPatch(key.Namespace)
		if err := s.Get(ctx, key, current); err != nil {
			return false, err
		}
		p = current
		return p.GetStatus().Cycle > cycle && p.GetAnnotations()[v1alpha1.AnnotationApplyPatch] == "" && view.OfPatch(p).Settled(), nil
	})
	shown := view.OfPatch(p)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return cli.Exit(cli.ExitTimeout, fmt.Errorf("the wait is over, and the request stands; %s: %s", nameOf(p), cli.Line(patchStanding(shown))))
	case err != nil:
		return err
	case shown.State != v1alpha1.StateApplied:
		return cli.Exit(cli.ExitNo, fmt.Errorf("%s started a new cycle, and is not applied: %s", nameOf(p), cli.Line(patchStanding(shown))))
	}
	return s.say("%s: %s", nameOf(p), patchStanding(shown))
}

func pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause (PATCH | PROPOSAL | KIND/NAME) (--for DURATION | --until TIME)",
		Short: "Stop a patch's writes, or all writes to an object, for a time",
		Example: `  countersign pause clusterobjectpatch/batch-limit --for 2h
  countersign pause deploy/web -n shop --until 2030-01-31`,
		Args: cobra.ExactArgs(1),
	}
	length := cmd.Flags().Duration("for", 0, "how long to pause, such as 90m or 48h")
	moment := cmd.Flags().String("until", "", "an RFC 3339 time, or a date, which stands for its start in UTC")
	cmd.MarkFlagsOneRequired("for", "until")
	cmd.MarkFlagsMutuallyExclusive("for", "until")
	kube := connected(cmd, func(ctx context.Context, s *session, args []string) (err error) {
		until := time.Now().Add(*length)
		if *moment != "" {
			if until, err = patch.ParsePause(*moment); err != nil {
				return cli.Usagef("--until: %w", err)
			}
		}
		if !until.After(time.Now()) {
			return cli.Usagef("the pause would end at %s, which has passed", stamp(until))
		}
		objects, err := s.pausable(ctx, args[0])
		for _, object := range objects {
			failure := s.annotate(ctx, object, map[string]*string{v1alpha1.AnnotationPauseUntil: new(stamp(until))})
			if failure == nil {
				failure = s.say("%s is paused until %s.", label(object), stamp(until))
			}
			err = errors.Join(err, failure)
		}
		return err
	})
	cmd.ValidArgsFunction = completeNames(kube, hasPatches, true)
	return cmd
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume (PATCH | PROPOSAL | KIND/NAME)",
		Short:   "End a pause",
		Example: "  countersign resume clusterobjectpatch/batch-limit",
		Args:    cobra.ExactArgs(1),
	}
	kube := connected(cmd, func(ctx context.Context, s *session, args []string) error {
		objects, err := s.pausable(ctx, args[0])
		for _, object := range objects {
			err = errors.Join(err, s.resume(ctx, object))
		}
		return err
	})
	cmd.ValidArgsFunction = completeNames(kube, hasPatches, true)
	return cmd
}

func (s *session) resume(ctx context.Context, object client.Object) error {
	if err := s.annotate(ctx, object, map[string]*string{v1alpha1.AnnotationPauseUntil: nil, v1alpha1.AnnotationKubexPauseUntil: nil}); err != nil {
		return err
	}
	// A pause on a pod template is left alone, since editing the template would restart the Pods.
	live, isTarget := object.(*unstructured.Unstructured)
	if !isTarget {
		var err error
		if live, err = (target.Client{Client: s}).Read(ctx, object.(v1alpha1.Patch).Target()); err != nil {
			live = &unstructured.Unstructured{}
			if !apierrors.IsNotFound(err) {
				s.progress("The target may hold a pause of its own: %v", err)
			}
		}
	}
	if p, isPatch := object.(v1alpha1.Patch); isPatch {
		if by, until := standing.ChosenPause(p); time.Now().Before(until) {
			return cli.Exit(cli.ExitNo, fmt.Errorf("%s stays paused until %s, as %s chose: an approver ends that with Apply again", label(object), stamp(until), cli.Line(by)))
		}
	}
	if pause := patch.Paused(nil, live.Object, time.Now()); pause.Why != "" {
		return cli.Exit(cli.ExitNo, fmt.Errorf("%s has no pause of its own now, but another holds: %s", label(object), pause.Why))
	}
	return s.say("%s is not paused.", label(object))
}

// livePatches returns a patch itself, or a Proposal's patches, unless they have retired.
func (s *session) livePatches(ctx context.Context, object client.Object) ([]v1alpha1.Patch, error) {
	proposal, ok := object.(*v1alpha1.Proposal)
	if !ok {
		if p := object.(v1alpha1.Patch); !view.OfPatch(p).Retired() {
			return []v1alpha1.Patch{p}, nil
		}
		return nil, cli.Exit(cli.ExitNo, fmt.Errorf("%s has retired for good; propose the change again", nameOf(object)))
	}
	var patches []v1alpha1.Patch
	for _, ref := range patchRefs(proposal) {
		p := v1alpha1.NewPatch(ref.Namespace)
		if err := s.Get(ctx, ref.Key(), p); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if p.GetUID() == ref.UID && !view.OfPatch(p).Retired() {
			patches = append(patches, p)
		}
	}
	if len(patches) == 0 {
		return nil, cli.Exit(cli.ExitNo, fmt.Errorf("%s is %s, and has no patch in force", nameOf(proposal), view.Of(proposal).Phase))
	}
	return patches, nil
}

// pausable also takes a target. A/B is a Proposal if there is one of that name, and otherwise KIND/NAME.
func (s *session) pausable(ctx context.Context, arg string) (objects []client.Object, err error) {
	object, err := s.get(ctx, arg)
	if err == nil {
		patches, err := s.livePatches(ctx, object)
		for _, p := range patches {
			objects = append(objects, p)
		}
		return objects, err
	}
	word, _, twoParts := strings.Cut(arg, "/")
	if !twoParts || ownKind(word) != "" || !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return nil, err
	}
	ref, kindErr := s.target(arg)
	if kindErr != nil {
		return nil, errors.Join(err, kindErr)
	}
	live, err := target.Client{Client: s}.Read(ctx, ref)
	if err != nil {
		return nil, err
	}
	return []client.Object{live}, nil
}

func label(object client.Object) string {
	if live, ok := object.(*unstructured.Unstructured); ok {
		return approvals.RefOf(live).String()
	}
	return nameOf(object)
}

// annotate sets annotations, or removes those that are nil, and touches nothing else.
func (s *session) annotate(ctx context.Context, object client.Object, annotations map[string]*string) error {
	body, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	if err != nil {
		return err
	}
	return s.Patch(ctx, object, client.RawPatch(types.MergePatchType, body), client.FieldOwner("countersign-cli"))
}
