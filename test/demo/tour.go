package demo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/github"
)

// Tour does what a visitor would, shows each step, and fails if one does not hold.
func (d Demo) Tour(ctx context.Context) error {
	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"An agent has proposed a change. Nothing changes, and Slack gets a card with the proven edit of Git.", d.proposed},
		{"Someone outside the approvers presses \"Approve and keep\".", d.refused},
		{"An approver presses it and signs in. The change is applied, and Flux cannot put the old value back.", d.kept},
		{"The same click has opened a pull request. Once it is merged, Git takes over.", d.handedOver},
		{"The other pool gets a plain Approve. Flux reverts it; the patch repairs it three times, and then stops.", d.fought},
		{"The approver presses \"Add ignore rule\", and Flux leaves that field alone.", d.ignored},
		{"Every step is in the signed audit log.", d.audited},
	} {
		d.say("%d. %s", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	d.say("Every step held.")
	return nil
}

func (d Demo) proposed(ctx context.Context) error {
	return errors.Join(d.showCard(ctx, batch, manifest), d.expectCPU(ctx, batch, "100"))
}

func (d Demo) refused(ctx context.Context) error {
	return errors.Join(d.click(ctx, "outsider", batch, "approve-and-keep", "not an approver"), d.expectCPU(ctx, batch, "100"))
}

func (d Demo) kept(ctx context.Context) error {
	if err := d.click(ctx, "approver1", batch, "approve-and-keep", "Approved"); err != nil {
		return err
	}
	if err := d.awaitPatch(ctx, batch, "its owner", hasOwner); err != nil {
		return err
	}
	for range 3 {
		if err := errors.Join(d.sync(ctx), d.expectCPU(ctx, batch, "200")); err != nil {
			return err
		}
		d.say("   Flux has synced. The limit is still 200.")
	}
	return errors.Join(
		d.showKubectl(ctx, "wait", "--for=condition=Ready", "clusterobjectpatches", "--all"),
		d.showKubectl(ctx, "get", "clusterobjectpatches"), d.expectCPU(ctx, batch, "200"))
}

func (d Demo) handedOver(ctx context.Context) error {
	if err := d.awaitPatch(ctx, batch, "the pull request", hasRemedy(v1alpha1.RemedyOpen)); err != nil {
		return err
	}
	pull, err := d.GitHub.Pull(repository, 1)
	if err != nil {
		return err
	}
	d.show(pull.Title + "\n\n" + pull.Diff)
	if _, err := d.GitHub.Merge(repository, pull.Number, github.Squash); err != nil {
		return err
	}
	if merged, err := d.GitHub.File(repository, "main", manifest); err != nil {
		return err
	} else if merged != strings.Replace(poolsYAML, `"100"`, `"200"`, 1) {
		return errors.New("the pull request changed more than the value")
	}
	if err := d.sync(ctx); err != nil {
		return err
	}
	err = d.awaitPatch(ctx, batch, "the hand-over", hasReason(v1alpha1.ReasonHandedOver))
	return errors.Join(err, d.showKubectl(ctx, "get", "clusterobjectpatches", "-o", "wide"), d.expectCPU(ctx, batch, "200"))
}

func (d Demo) fought(ctx context.Context) error {
	if err := d.click(ctx, "approver1", spot, "approve", "Approved"); err != nil {
		return err
	}
	if err := d.awaitPatch(ctx, spot, "its owner", hasOwner); err != nil {
		return err
	}
	for repair := int32(1); repair <= 3; repair++ {
		if err := d.sync(ctx); err != nil {
			return err
		}
		err := d.awaitPatch(ctx, spot, "a repair", func(s *v1alpha1.PatchStatus) bool {
			return s.DriftRetryCount == repair && s.State == v1alpha1.StateApplied
		})
		if err := errors.Join(err, d.expectCPU(ctx, spot, "64")); err != nil {
			return err
		}
		d.say("   Repair %d.", repair)
	}
	if err := d.sync(ctx); err != nil {
		return err
	}
	err := d.awaitPatch(ctx, spot, "the limit", hasReason(v1alpha1.ReasonDriftRetryLimitExceeded))
	return errors.Join(err, d.showKubectl(ctx, "get", "clusterobjectpatches"), d.expectCPU(ctx, spot, "40"), d.showCard(ctx, spot, "out of repairs"))
}

func (d Demo) ignored(ctx context.Context) error {
	if err := d.click(ctx, "approver1", spot, "ignore-rule", "Counted"); err != nil {
		return err
	}
	if err := d.awaitPatch(ctx, spot, "the rule", hasRemedy(v1alpha1.RemedyOpen)); err != nil {
		return err
	}
	err := sandbox.Await(ctx, "Flux to pick the rule up", func(ctx context.Context) (bool, error) {
		if err := d.sync(ctx); err != nil {
			return false, err
		}
		status, err := d.patchStatus(ctx, spot)
		return err == nil && hasRemedy(v1alpha1.RemedyActive)(status) && status.State == v1alpha1.StateApplied, err
	})
	if err != nil {
		return err
	}
	return errors.Join(
		d.showKubectl(ctx, "get", "kustomization", "pools", "-n", "flux-system", "-o", "jsonpath={.spec.ignore}"),
		d.sync(ctx), d.expectCPU(ctx, spot, "64"), d.showKubectl(ctx, "get", "clusterobjectpatches", "-o", "wide"))
}

func (d Demo) audited(ctx context.Context) error {
	ring, err := keys.Load(ctx, d.Cluster.Client, sandbox.Namespace)
	if err != nil {
		return err
	}
	segments, err := audit.Verify(ctx, d.Cluster.Client, ring)
	if err != nil {
		return err
	}
	counts := map[audit.Type]int{}
	for record, err := range audit.Records(ctx, d.Cluster.Client) {
		if err != nil {
			return err
		}
		counts[record.Type]++
	}
	table := fmt.Sprintf("%d segments verify. They hold these records:\n", segments)
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		table += fmt.Sprintf("%4d %s\n", counts[kind], kind)
	}
	d.show(table)
	for _, kind := range []audit.Type{
		audit.TypePolicy, audit.TypeProposal, audit.TypePreview, audit.TypeLink, audit.TypeDecision, audit.TypeGrant,
		audit.TypeWrite, audit.TypeDrift, audit.TypeRepair, audit.TypeRemedy, audit.TypeMerge,
	} {
		if counts[kind] == 0 {
			return fmt.Errorf("the log has no %s record", kind)
		}
	}
	return nil
}
