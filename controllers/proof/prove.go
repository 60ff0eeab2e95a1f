package proof

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/writeback"
)

// prover asks of an edit what its pull request will ask after the approval.
type prover struct {
	targets   target.Client
	policies  approvals.Policies
	publisher pullrequest.Publisher
	mayRead   func(context.Context, v1.Proposer, v1.ObjectRef) error
}

// prove fills in an edit that has its owner and changes. Only a fault that may pass is an error.
func (v prover) prove(ctx context.Context, p *v1.Proposal, edit v1.ProvenEdit, policies string) (v1.ProvenEdit, error) {
	err := v.attempt(ctx, p, &edit, policies)
	if fault.Lasting(err) && ctx.Err() == nil && !errors.Is(err, pullrequest.ErrYielded) {
		return v1.ProvenEdit{Owner: edit.Owner, Changes: edit.Changes, Obstacle: "Git's values are not known: " + fault.Sentence(err)}, nil
	}
	return edit, err
}

func (v prover) attempt(ctx context.Context, p *v1.Proposal, edit *v1.ProvenEdit, policies string) error {
	draft, lives, err := v.draft(ctx, p, *edit)
	if err != nil {
		return err
	}
	proof, err := v.lookWithObjects(ctx, p, *draft, edit)
	if err == nil && len(proof.Consequences) > 0 {
		edit.Policies, err = policies, v.allow(ctx, p, proof.Consequences)
	}
	for i := 0; err == nil && i < min(len(lives), len(proof.Targets)); i++ {
		_, err = pullrequest.Rehearse(ctx, v.targets, lives[i], draft.Owner.Owner, forge.Proof{Original: proof.Originals[i], Target: proof.Targets[i]})
	}
	switch edit.Commit = proof.BaseSHA; {
	case fault.Refused(err):
		edit.Refusal, edit.LeftOut = fault.Sentence(err), nil
	case err != nil:
		return err
	default:
		describe(edit, proof)
	}
	if len(proof.Originals) == 0 {
		if proof, err = v.render(ctx, draft); err != nil {
			return err
		}
	}
	for i, change := range draft.Changes {
		values, err := declared(change, proof.Originals[i])
		if err != nil {
			return err
		}
		edit.Git = append(edit.Git, v1.ChangeInGit{Change: edit.Changes[i], Values: values})
	}
	return nil
}

// draft returns the request for an edit, and the live object of each of its changes.
func (v prover) draft(ctx context.Context, p *v1.Proposal, edit v1.ProvenEdit) (draft *pullrequest.Draft, lives []*unstructured.Unstructured, err error) {
	draft = &pullrequest.Draft{}
	for _, number := range edit.Changes {
		change := p.Status.Preview[number-1]
		live, err := v.targets.Read(ctx, change.Target)
		if err != nil {
			return nil, nil, fmt.Errorf("reading %s: %w", change.Target, err)
		}
		scaled, err := v.targets.Autoscaled(ctx, live, change.Fields)
		if err != nil {
			return nil, nil, fmt.Errorf("looking for an autoscaler of %s: %w", change.Target, err)
		}
		draft.Changes, lives = append(draft.Changes, writeback.Change{Target: change.Target, Fields: change.Fields, Spec: standing.SpecOf(p, number), Autoscaled: scaled}), append(lives, live)
	}
	draft.ClusterName = writeback.ClusterNameOf(lives[0])
	if _, draft.Owner, err = v.publisher.Finder.Examine(ctx, lives[0], draft.Changes[0].Fields); err != nil {
		return nil, nil, err
	}
	if draft.Owner == nil || !standing.SameOwner(draft.Owner.Owner, edit.Owner) {
		return nil, nil, fmt.Errorf("%s is not confirmed as the owner of %s just now", gitops.Name(edit.Owner), draft.Changes[0].Target)
	}
	return draft, lives, nil
}

func (v prover) render(ctx context.Context, draft *pullrequest.Draft) (forge.Proof, error) {
	places, err := pullrequest.Places(v.publisher.Host, draft.Owner)
	if err != nil {
		return forge.Proof{}, err
	}
	return v.publisher.Render(ctx, draft, places[0], "")
}

// allow refuses consequences that the policies do not let into a pull request, or that a Proposal's status must not show.
func (v prover) allow(ctx context.Context, p *v1.Proposal, consequences []v1.Consequence) error {
	if err := pullrequest.CheckShowable(consequences); err != nil {
		return err
	}
	coverage, err := v.policies.ForKeeping(ctx, p, consequences)
	if err == nil {
		err = coverage.Broken()
	}
	if err == nil {
		err = coverage.CheckConsequences(ctx)
	}
	if fault.Refused(err) {
		return fault.Refuse("The edit has a consequence that is not allowed. %v", err)
	} else if err != nil {
		return err
	}
	if allowed := coverage.Remedies(); !slices.Contains(allowed, v1.RemedyPullRequest) || !slices.Contains(allowed, v1.RemedyHold) {
		return fault.Refuse("The policies that cover the edit's consequences do not list both Hold and PullRequest among their remedies.")
	}
	asked := map[v1.ObjectRef]bool{}
	for _, change := range approvals.Entailed(consequences) {
		if asked[change.Target] {
			continue
		}
		asked[change.Target] = true
		if err := v.mayRead(ctx, p.Spec.Proposer, change.Target); fault.Refused(err) {
			return fault.Refuse("The edit also changes %s, which the proposer may not read. That cannot be shown here, so it takes a confirmation of its own.", change.Target)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// describe puts what approvers see of a proof into an edit.
func describe(edit *v1.ProvenEdit, proof forge.Proof) {
	edit.Files = pullrequest.FileNames(proof.Files)
	for _, c := range proof.Consequences {
		if c.Kind == v1.ConsequenceChecksum {
			c.Before, c.After = "", "" // It may be that of a Secret, and a proposer could test guesses against it.
		}
		edit.Consequences, edit.Confirm = append(edit.Consequences, c), append(edit.Confirm, writeback.Describe(c))
	}
	if len(proof.Consequences) > 0 {
		edit.Digest = writeback.Digest(proof.Consequences)
	}
}

// longValue is the length from which one of Git's values is kept as a digest.
const longValue = 200

// declared returns Git's values of a change's fields. It refuses if one is not known, as a hold could not tell self-heal from a new commit there.
func declared(change writeback.Change, rendered *unstructured.Unstructured) (values []v1.GitValue, err error) {
	for _, field := range change.Fields {
		switch value, known := change.Declared(rendered, field); {
		case field.SideEffect && !known:
		case !known:
			return nil, fault.Refuse("%s of %s depends on something that only its owner knows.", field.Path, change.Target)
		case len(value) > longValue:
			values = append(values, v1.GitValue{Path: field.Path, Pinned: field.Pinned, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(value)))})
		default:
			values = append(values, v1.GitValue{Path: field.Path, Pinned: field.Pinned, Value: value})
		}
	}
	return values, nil
}
