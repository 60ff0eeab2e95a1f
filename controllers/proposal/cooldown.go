package proposal

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/target"
)

const (
	reasonRecentlyRejected = "RecentlyRejected"
	// labelRejection marks the ConfigMaps that remember rejections, with their format's version. They
	// live in Countersign's namespace because a proposer may delete its own Proposal.
	labelRejection  = "countersign.dev/rejection"
	rejectionFormat = "v1"
)

// fingerprints names each value that a preview would store, however the patch spelled it.
func fingerprints(preview []v1alpha1.ChangePreview) []string {
	var prints []string
	add := func(parts ...string) {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
		prints = append(prints, fmt.Sprintf("%x", sum[:8]))
	}
	for _, change := range preview {
		add(string(change.Verb), target.Key(change.Target))
		for _, field := range change.Fields {
			if !field.SideEffect {
				add(target.Key(change.Target), field.Path, field.After)
			}
		}
	}
	slices.Sort(prints)
	return prints
}

func (r *Reconciler) rejections(ctx context.Context) ([]corev1.ConfigMap, error) {
	var list corev1.ConfigMapList
	if err := r.Client.List(ctx, &list, client.InNamespace(r.Namespace), client.MatchingLabels{labelRejection: rejectionFormat}); err != nil {
		return nil, fmt.Errorf("reading the recent rejections: %w", err)
	}
	return list.Items, nil
}

func (r *Reconciler) cooldownEnd(rejection *corev1.ConfigMap) time.Time {
	return rejection.CreationTimestamp.Add(r.Cooldown)
}

// checkCooldown refuses a preview that holds the whole of a rejected one. Padding does not get it
// past, while leaving out the part that was objected to does.
func (r *Reconciler) checkCooldown(ctx context.Context, preview []v1alpha1.ChangePreview) error {
	if r.Cooldown <= 0 {
		return nil
	}
	rejections, err := r.rejections(ctx)
	if err != nil {
		return err
	}
	proposed := fingerprints(preview)
	absent := func(fingerprint string) bool {
		_, found := slices.BinarySearch(proposed, fingerprint)
		return !found
	}
	for i := range rejections {
		end, rejected := r.cooldownEnd(&rejections[i]), strings.Fields(rejections[i].Data["values"])
		if r.Clock.Now().Before(end) && len(rejected) > 0 && !slices.ContainsFunc(rejected, absent) {
			return approvals.Refuse(reasonRecentlyRejected, "This change was rejected in Proposal %s, and its cool-down lasts until %s.",
				rejections[i].Data["proposal"], end.UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// startCooldown remembers a rejection, and forgets those that have cooled.
func (r *Reconciler) startCooldown(ctx context.Context, p *v1alpha1.Proposal) error {
	if r.Cooldown <= 0 {
		return nil
	}
	rejection := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: "rejection-" + string(p.UID), Labels: map[string]string{labelRejection: rejectionFormat}},
		Data:       map[string]string{"proposal": p.Ref().Key().String(), "values": strings.Join(fingerprints(p.Status.Preview), " ")},
	}
	if err := client.IgnoreAlreadyExists(r.Client.Create(ctx, rejection)); err != nil {
		return fmt.Errorf("remembering the rejection: %w", err)
	}
	rejections, err := r.rejections(ctx)
	for i := 0; i < len(rejections) && err == nil; i++ {
		if r.Clock.Now().After(r.cooldownEnd(&rejections[i])) {
			err = client.IgnoreNotFound(r.Client.Delete(ctx, &rejections[i]))
		}
	}
	return err
}
