package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/proposer/manifest"
	"github.com/countersign/countersign/internal/writeback"
)

// rules plans one ignore rule a patch, each on top of the ones before.
type rules struct {
	newFinder func(gitops.Cluster) gitops.Finder
	request   writeback.Request
	// cluster holds the owner, then the other objects of its file, with the rules so far.
	cluster gitops.Fixed
	ours    []gitops.Rule
	changes []writeback.Change
	notes   []string
}

// ignore plans the edit that gives the owner a rule for each patch.
func (c *command) ignore(ctx context.Context, request writeback.Request, documents []manifest.Document) (*Report, error) {
	r := &rules{newFinder: c.newFinder, request: request}
	for _, object := range slices.Concat([]*unstructured.Unstructured{request.Owner}, request.Related) {
		r.cluster = append(r.cluster, object.DeepCopy())
	}
	for _, document := range documents {
		if len(document.Proposal.Spec.Objects) > 0 {
			return nil, &writeback.Refusal{Reason: document.Source + " creates objects, and an ignore rule covers only patched fields."}
		}
		for _, proposed := range document.Proposal.Spec.Patches {
			if err := r.add(ctx, document, proposed); err != nil {
				return nil, err
			}
		}
	}
	if r.changes == nil {
		return &Report{Notes: r.notes}, nil
	}
	request.OfOwner, request.Changes = true, r.changes
	report, err := plan(ctx, request)
	if err == nil {
		report.Notes = r.notes
	}
	return report, err
}

func (r *rules) add(ctx context.Context, document manifest.Document, proposed v1.ProposedPatch) error {
	target := proposed.Target()
	rendered, err := writeback.Rendered(ctx, r.request, target)
	if err != nil {
		return err
	}
	live := rendered.DeepCopy()
	live.SetNamespace(target.Namespace)
	fields, err := patch.Predict(&proposed.PatchSpec, live.Object)
	if err != nil {
		return &writeback.Refusal{Reason: fmt.Sprintf("The patch does not fit %s as Git declares it: %v.", target, err)}
	}
	found, err := r.load(ctx)
	if err != nil {
		return err
	}
	rule, err := found.Ignore(live, fields, r.ours)
	declared := slices.ContainsFunc(fields, func(f v1.FieldChange) bool { return f.Before != "" })
	if refusal, ok := errors.AsType[*gitops.Refusal](err); ok && refusal.Reason == gitops.ReasonNoConflict && declared {
		r.notes = append(r.notes, found.Assess(live, fields).Message) // A rule or a switch covers them already.
		return nil
	} else if err != nil {
		return err
	}
	r.note(target, fields, rule)
	edited := r.cluster[slices.IndexFunc(r.cluster, func(o *unstructured.Unstructured) bool { return gitops.KeyOf(o) == gitops.KeyOf(rule.Object) })]
	for _, f := range rule.Fields {
		if err := fieldpath.Set(edited.Object, f.Path, f.After); err != nil {
			return err
		}
	}
	r.ours = append(r.ours, rule.Rule)
	r.changes = append(r.changes, writeback.Change{Target: gitops.RefOf(edited), Fields: rule.Fields, Comment: comment(document, target, rule.Rule.Paths)})
	return nil
}

// load reads the owner without asking what manages it: the repository answers that.
func (r *rules) load(ctx context.Context) (*gitops.Found, error) {
	owner := r.cluster[0]
	for _, tool := range r.newFinder(r.cluster).Tools {
		found, err := tool.Load(ctx, v1.GitOpsOwner{Kind: owner.GetKind(), Namespace: owner.GetNamespace(), Name: owner.GetName()})
		if err != nil || found != nil {
			return found, err
		}
	}
	return nil, fmt.Errorf("no GitOps tool reads %s", gitops.RefOf(owner))
}

func (r *rules) note(target v1.ObjectRef, fields []v1.FieldChange, rule *gitops.Ignore) {
	r.notes = append(r.notes, rule.Notes...)
	for _, woken := range rule.Wakes {
		r.notes = append(r.notes, "This rule begins to act on syncs too: "+woken+".")
	}
	for _, f := range fields {
		if class := gitops.Sensitive(target, f); class != "" && slices.Contains(rule.Rule.Paths, f.Path) {
			r.notes = append(r.notes, fmt.Sprintf("%s is sensitive (%s): the server offers this rule only if the policy lists it in ignorablePaths.", f.Path, class))
		}
	}
}

// comment names the fields' new owner and the reason.
func comment(document manifest.Document, target v1.ObjectRef, paths []string) string {
	p := document.Proposal
	owner := strings.TrimSpace(document.Kind + " " + cmp.Or(p.Name, strings.TrimSuffix(p.GenerateName, "-")))
	return fmt.Sprintf("%s owns %s of %s; Git does not.\nReason: %s", owner, strings.Join(paths, ", "), target, p.Spec.Title)
}
