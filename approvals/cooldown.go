package approvals

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/target"
)

// labelRejection marks the ConfigMaps that remember rejections, with their format's version.
const (
	labelRejection  = "countersign.dev/rejection"
	rejectionFormat = "v1"
)

// Cooldown keeps a rejected change from being proposed again at once. The zero value is off.
type Cooldown struct {
	// Client must not read from a cache.
	Client client.Client
	// Namespace is Countersign's. Rejections are kept there because a proposer may delete its own Proposal.
	Namespace string
	Length    time.Duration
}

// Check refuses a preview that holds the whole of a rejected one. Padding does not get it past,
// while leaving out the part that was objected to does, and so does limiting it with revertAfter.
func (c Cooldown) Check(ctx context.Context, spec *v1alpha1.ProposalSpec, preview []v1alpha1.ChangePreview, now time.Time) error {
	if c.Length <= 0 {
		return nil
	}
	rejections, err := c.rejections(ctx)
	if err != nil {
		return err
	}
	proposed := fingerprints(spec, preview)
	absent := func(fingerprint string) bool {
		_, found := slices.BinarySearch(proposed, fingerprint)
		return !found
	}
	for _, rejection := range rejections {
		end, rejected := rejection.CreationTimestamp.Add(c.Length), strings.Fields(rejection.Data["values"])
		if now.Before(end) && len(rejected) > 0 && !slices.ContainsFunc(rejected, absent) {
			return Refuse(ReasonRecentlyRejected, "This change was rejected in Proposal %s, and its cool-down lasts until %s.",
				rejection.Data["proposal"], end.UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// checkUnasked keeps a standing approval from what Check lets come back with revertAfter. Whether a time limit meets
// the objection is for a person to say.
func (c Cooldown) checkUnasked(ctx context.Context, spec *v1alpha1.ProposalSpec, preview []v1alpha1.ChangePreview, now time.Time) error {
	if !slices.ContainsFunc(spec.Patches, func(p v1alpha1.ProposedPatch) bool { return p.RevertAfter != "" }) {
		return nil
	}
	lasting := spec.DeepCopy()
	for i := range lasting.Patches {
		lasting.Patches[i].RevertAfter = ""
	}
	err := c.Check(ctx, lasting, preview, now)
	if _, refused := errors.AsType[*Refusal](err); refused {
		return needsPerson("a person has just rejected these values")
	}
	return err
}

// start remembers a rejection that is about to be stored, so that the proposer cannot learn of it
// first. Its failure is only logged: a rejection must count whatever else is wrong.
func (c Cooldown) start(ctx context.Context, p *v1alpha1.Proposal, now time.Time) (cancel func()) {
	if c.Length <= 0 {
		return func() {}
	}
	rejection := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, GenerateName: "rejection-", Labels: map[string]string{labelRejection: rejectionFormat}},
		Data:       map[string]string{"proposal": p.Ref().Key().String(), "values": strings.Join(fingerprints(&p.Spec, p.Status.Preview), " ")},
	}
	report := func(err error) {
		if client.IgnoreNotFound(err) != nil {
			log.FromContext(ctx).Error(err, "keeping the cool-downs of rejections", "proposal", p.Ref().Key())
		}
	}
	report(c.prune(ctx, now))
	report(c.Client.Create(ctx, rejection))
	return func() { report(c.Client.Delete(ctx, rejection)) }
}

func (c Cooldown) prune(ctx context.Context, now time.Time) error {
	rejections, err := c.rejections(ctx)
	for i := 0; i < len(rejections) && err == nil; i++ {
		if now.After(rejections[i].CreationTimestamp.Add(c.Length)) {
			err = client.IgnoreNotFound(c.Client.Delete(ctx, &rejections[i]))
		}
	}
	return err
}

func (c Cooldown) rejections(ctx context.Context) ([]corev1.ConfigMap, error) {
	var list corev1.ConfigMapList
	if err := c.Client.List(ctx, &list, client.InNamespace(c.Namespace), client.MatchingLabels{labelRejection: rejectionFormat}); err != nil {
		return nil, fmt.Errorf("reading the recent rejections: %w", err)
	}
	return list.Items, nil
}

// fingerprints names each value that a preview would store, however the patch spelled it, and whether for good.
func fingerprints(spec *v1alpha1.ProposalSpec, preview []v1alpha1.ChangePreview) []string {
	var prints []string
	add := func(parts ...string) {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
		prints = append(prints, fmt.Sprintf("%x", sum[:8]))
	}
	for i, change := range preview {
		add(string(change.Verb), target.Key(change.Target))
		lasting := change.Verb != v1alpha1.VerbPatch || spec.Patches[i-len(spec.Objects)].RevertAfter == ""
		for _, field := range change.Fields {
			if field.SideEffect {
				continue
			}
			if add(target.Key(change.Target), field.Path, field.After); lasting {
				add(target.Key(change.Target), field.Path, "for good")
			}
		}
	}
	slices.Sort(prints)
	return prints
}
