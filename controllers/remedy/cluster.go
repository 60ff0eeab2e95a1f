package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/writeback"
)

// cluster is a pass's way to policies, targets and other patches, and to a live owner.
type cluster interface {
	// observe needs a verified grant. It reads the target only if the policies still cover the change.
	observe(ctx context.Context, patch v1.Patch) (*situation, error)
	read(ctx context.Context, ref v1.ObjectRef) (*unstructured.Unstructured, error)
	// otherRules returns the rules that other patches have on an owner.
	otherRules(ctx context.Context, self v1.Patch, owner v1.GitOpsOwner) ([]gitops.Rule, error)
	// newer returns the changes of the patches that were approved to take fields over from one, and may yet do so.
	newer(ctx context.Context, older v1.Patch) ([]writeback.Change, error)
	// origin returns the Proposal that a grant was given for, or nil if it is gone or has been drawn anew.
	origin(ctx context.Context, grant *v1.Grant) (*v1.Proposal, error)
	// shared reports whether that Proposal made other changes too.
	shared(ctx context.Context, grant *v1.Grant) (bool, error)
	// mayAdd refuses an object that a Proposal created, if it may not go to Git.
	mayAdd(ctx context.Context, grant *v1.Grant, created v1.ChangePreview) error
	// autoscaled names, by path, the autoscalers that set the patch's fields.
	autoscaled(ctx context.Context, s *situation) (map[string]string, error)
	// cover judges consequences by the policies as they are now.
	cover(ctx context.Context, patch v1.Patch, order *v1.Order, consequences []v1.Consequence) (*approvals.Coverage, error)
	// rehearse dry-runs the target as a proof renders it.
	rehearse(ctx context.Context, s *situation, proof forge.Proof) (string, error)
	// storesAsLive reports whether the API server would make the live values of the change.
	storesAsLive(ctx context.Context, s *situation) bool
	// stores returns, by path, what the API server would make of some values in the target.
	stores(ctx context.Context, s *situation, values []v1.GitValue) (map[string]string, error)
	// edit changes a live owner, provided that nobody has since it was read.
	edit(ctx context.Context, edit *gitops.Edit) error
}

// owners loads GitOps owners by name, as gitops.Finder does.
type owners interface {
	Load(ctx context.Context, ref v1.GitOpsOwner) (*gitops.Found, error)
	LoadHolder(ctx context.Context, ref v1.GitOpsOwner, rule gitops.Rule) (*gitops.Found, error)
	LoadParent(ctx context.Context, rule gitops.Rule) (*gitops.Found, error)
}

// apiCluster is the cluster of a running installation.
type apiCluster struct {
	targets  target.Client
	policies approvals.Policies
	finder   gitops.Finder
	// cache only says which patches to read: it has seen each order before that can lead to a rule, but perhaps not the rule.
	cache, patches client.Reader
}

func (c apiCluster) observe(ctx context.Context, patch v1.Patch) (s *situation, err error) {
	s = &situation{patch: patch, target: patch.Target(), fields: changeOf(patch)}
	if s.coverage, err = c.policies.ForGrant(ctx, patch.GetStatus().Grant, patch.Target(), approvals.FieldPaths(s.fields)); err != nil {
		return nil, err
	}
	if s.live, err = c.read(ctx, patch.Target()); err != nil {
		return nil, err
	}
	s.ownership, s.found, err = c.finder.Examine(ctx, s.live, s.fields)
	if err == nil && s.found != nil && standing.SourceOf(patch).Watch.Basis == "" {
		s.previewed, err = c.previewed(ctx, patch)
	}
	return s, err
}

// previewed returns the ownership in the preview that a patch was granted on, or nil.
func (c apiCluster) previewed(ctx context.Context, patch v1.Patch) (*v1.Ownership, error) {
	proposal, err := c.origin(ctx, patch.GetStatus().Grant)
	if proposal == nil {
		return nil, err
	}
	for _, change := range proposal.Status.Preview {
		if change.Target == patch.Target() {
			return change.GitOps, nil
		}
	}
	return nil, nil
}

func (c apiCluster) read(ctx context.Context, ref v1.ObjectRef) (*unstructured.Unstructured, error) {
	return c.targets.Read(ctx, ref)
}

func (c apiCluster) otherRules(ctx context.Context, self v1.Patch, owner v1.GitOpsOwner) ([]gitops.Rule, error) {
	refs, err := neighbours(ctx, c.cache, self, gitops.Name(owner))
	if err != nil {
		return nil, err
	}
	inherited := func(rule v1.IgnoreRule) bool { return inherits(standing.GitOps(self), rule.Order) }
	var rules []gitops.Rule
	for _, ref := range refs {
		other := v1.NewPatch(ref.Namespace)
		if err := c.patches.Get(ctx, ref.Key(), other); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		rules = append(rules, recordsOn(owner, standing.GitOps(other).Rules, inherited)...)
	}
	return rules, nil
}

// neighbours names the other patches that have, or are about to have, a rule on an owner or ApplicationSet.
func neighbours(ctx context.Context, cache client.Reader, self v1.Patch, holder string) (refs []v1.PatchRef, err error) {
	patches, err := target.AllPatches(ctx, cache, client.MatchingFields{byRuleOwner: holder}, client.UnsafeDisableDeepCopy)
	for _, other := range patches {
		if other.GetUID() != self.GetUID() {
			refs = append(refs, other.Ref())
		}
	}
	return refs, err
}

func (c apiCluster) newer(ctx context.Context, older v1.Patch) (changes []writeback.Change, err error) {
	others, err := target.Patches(ctx, c.cache, older.Target())
	for _, other := range others {
		grant, ended := other.GetStatus().Grant, standing.Ended(other) && standing.Reason(other) != v1.ReasonHandedOver
		if standing.Granted(other) && !ended && grant.IssuedAt.After(older.GetStatus().Grant.IssuedAt.Time) &&
			slices.ContainsFunc(grant.Supersedes, func(ref v1.PatchRef) bool { return ref.UID == older.GetUID() }) {
			changes = append(changes, writeback.Change{Target: other.Target(), Fields: grant.Fields, Spec: other.GetSpec()})
		}
	}
	return changes, err
}

func (c apiCluster) autoscaled(ctx context.Context, s *situation) (map[string]string, error) {
	return c.targets.Autoscaled(ctx, s.live, s.fields)
}

func (c apiCluster) cover(ctx context.Context, p v1.Patch, order *v1.Order, consequences []v1.Consequence) (*approvals.Coverage, error) {
	coverage, err := c.policies.ForConsequences(ctx, p, consequences)
	if err == nil {
		err = c.checkContent(ctx, consequences)
	}
	if err == nil {
		err = coverage.CheckConsequences(ctx)
	}
	if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
		return nil, fault.Refuse("The edit has a consequence that is not allowed. %s%s", refusal.Message, toCover(consequences))
	} else if err != nil {
		return nil, err
	}
	return coverage, checkCoverage(coverage, order, consequences)
}

// maxNamed bounds the fields that a refusal lists.
const maxNamed = 20

// toCover names each field that a policy must cover, where there are several, so that one edit of the policy is enough.
func toCover(consequences []v1.Consequence) string {
	var fields []string
	for _, c := range consequences {
		if c.NeedsPolicy() {
			fields = append(fields, c.Path+" of "+c.Object.String())
		}
	}
	if len(fields) < 2 {
		return ""
	}
	if more := len(fields) - maxNamed; more > 0 {
		fields = append(fields[:maxNamed], fmt.Sprintf("and %d more", more))
	}
	return " The edit also changes these, and a policy must cover each: " + strings.Join(fields, "; ") + "."
}

// checkContent protects the roles and bindings that are Countersign's by what they hold, whatever their names.
func (c apiCluster) checkContent(ctx context.Context, consequences []v1.Consequence) error {
	for _, change := range consequences {
		if !change.NeedsPolicy() || change.Object.GroupVersionKind().Group != rbacv1.GroupName {
			continue
		}
		live, err := c.read(ctx, change.Object)
		if target.Transient(err) {
			return err
		}
		after := live.DeepCopy()
		if err == nil {
			err = fieldpath.Set(after.Object, change.Path, change.After)
		}
		if err != nil {
			return approvals.Refuse(approvals.ReasonProtectedTarget, "It cannot be told whether it changes Countersign's own RBAC: %s", fault.Sentence(err))
		}
		if err := c.policies.CheckWrite(ctx, change.Object, live.Object, after.Object); err != nil {
			return err
		}
	}
	return nil
}

func (c apiCluster) rehearse(ctx context.Context, s *situation, proof forge.Proof) (string, error) {
	return pullrequest.Rehearse(ctx, c.targets, s.live, s.found.Owner, proof)
}

// storesAsLive works even where writes are refused, since a dry run that changes nothing passes.
func (c apiCluster) storesAsLive(ctx context.Context, s *situation) bool {
	result, err := c.targets.DryRun(ctx, s.patch.GetSpec(), s.live)
	return err == nil && len(patch.Changed(result.Fields)) == 0
}

func (c apiCluster) stores(ctx context.Context, s *situation, values []v1.GitValue) (map[string]string, error) {
	after := s.live.DeepCopy()
	for _, value := range values {
		if err := fieldpath.Set(after.Object, value.Path, value.Value); err != nil {
			return nil, fault.Refuse("%v", err)
		}
	}
	result, err := c.targets.Write(ctx, s.live.Object, after.Object, "", client.DryRunAll)
	if err != nil {
		return nil, err
	}
	stored := map[string]string{}
	for _, value := range values {
		stored[value.Path] = fieldpath.Lookup(result.Object, value.Path)
	}
	return stored, nil
}

func (c apiCluster) edit(ctx context.Context, edit *gitops.Edit) error {
	after := edit.Object.DeepCopy()
	for _, field := range edit.Fields {
		if err := fieldpath.Set(after.Object, field.Path, field.After); err != nil {
			return fault.Refuse("%s cannot be edited: %v", gitops.RefOf(after), err)
		}
	}
	if _, err := c.targets.Write(ctx, edit.Object.Object, after.Object, ""); err != nil {
		return fmt.Errorf("editing %s: %w", gitops.RefOf(after), err)
	}
	return nil
}
