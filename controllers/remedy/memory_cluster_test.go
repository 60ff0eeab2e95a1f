package remedy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/writeback"
)

// rulePath is where an owner has room for one rule.
const rulePath, ruleEntry = "/spec/ignore", `"replicas"`

// behaviour is a GitOps tool at its simplest, as it was when the owner was read.
type behaviour struct {
	gitops.Behaviour
	entry, seen string
}

func (behaviour) Hold(time.Time) (time.Time, string) { return time.Time{}, "" }
func (behaviour) Lacks() string                      { return "" }
func (behaviour) RulePaths(gitops.Rule) []string     { return []string{rulePath} }
func (b behaviour) PickedUp(rule gitops.Rule) bool {
	return b.entry == rule.Entry && b.seen == rule.Entry
}

func (b behaviour) Judge(_ *unstructured.Unstructured, field v1.FieldChange) v1.FieldVerdict {
	if b.entry == ruleEntry {
		return gitops.Ignored(field, "ignored")
	}
	return gitops.Reverts(field, "soon")
}

func (b behaviour) object() *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
	if b.entry != "" {
		object.Object["spec"] = map[string]any{"ignore": "replicas"}
	}
	return object
}

func (b behaviour) Ignore(*unstructured.Unstructured, []v1.FieldChange, []gitops.Rule) (*gitops.Ignore, error) {
	return &gitops.Ignore{Edit: gitops.Edit{Object: b.object(), Fields: []v1.FieldChange{{Path: rulePath, After: ruleEntry}}}, Rule: gitops.Rule{Entry: ruleEntry}}, nil
}

func (b behaviour) Unignore(rule gitops.Rule, ours []gitops.Rule, _ ...gitops.Rule) (*gitops.Edit, error) {
	if b.entry != rule.Entry || gitops.Holds(ours, rule.Entry) {
		return &gitops.Edit{Object: b.object()}, nil
	}
	return &gitops.Edit{Object: b.object(), Fields: []v1.FieldChange{{Path: rulePath, Before: ruleEntry}}}, nil
}

// policy lists itself: bo may approve what the agent proposes for Deployments.
type policy struct {
	client.Reader
	noRemedies bool
}

func (p policy) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	spec := v1.ApprovalPolicySpec{
		Proposers: []v1.Subject{{Kind: "User", Name: "agent"}}, Approvers: []v1.Subject{{Kind: "User", Name: "bo"}},
		Targets: []v1.PolicyTarget{{Group: "apps", Kind: "Deployment", Namespaces: []string{"shop"}}}, IgnorablePaths: []string{replicas.Path},
	}
	if p.noRemedies {
		spec.Remedies = []v1.RemedyType{}
	}
	list.(*v1.ApprovalPolicyList).Items = []v1.ApprovalPolicy{{Spec: spec}}
	return nil
}

// memoryCluster holds one patch, its policy, its target, its owner and the audit log.
type memoryCluster struct {
	owners
	// request is called before and after each request, and may fail it.
	request func() error
	// beforeEdit and beforeStore see each write of the owner and of the patch's status.
	beforeEdit  func(entry string)
	beforeStore func(next *v1.GitOpsStatus)

	// patch is nil once it is gone.
	patch  *v1.ObjectPatch
	policy policy
	// live is the target's value, and revision the commit that the owner reports.
	live, revision string
	owner          behaviour
	previewed      *v1.Ownership
	successors     []writeback.Change
	// proposal is set for a patch of a batch.
	proposal *v1.Proposal
	// managed puts the owner into Git.
	managed bool
	// overtaken is set while the owner still applies an older commit.
	overtaken bool
	log       map[string]audit.Record
	events    []string
}

func (c *memoryCluster) found() *gitops.Found {
	sources := []gitops.Source{{URL: repoURL, Branch: "main", Commit: c.revision}}
	found := &gitops.Found{Behaviour: c.owner, Owner: shop, Object: c.owner.object(), Sources: sources, Overtaken: c.overtaken}
	found.Owner.RepoURL, found.Owner.Revision = repoURL, c.revision
	if c.managed {
		found.Parent = &gitops.Found{Owner: v1.GitOpsOwner{Name: "root"}, Object: &unstructured.Unstructured{}, Sources: sources}
	}
	return found
}

func (c *memoryCluster) Load(context.Context, v1.GitOpsOwner) (*gitops.Found, error) {
	return c.found(), c.request()
}

func (c *memoryCluster) LoadHolder(context.Context, v1.GitOpsOwner, gitops.Rule) (*gitops.Found, error) {
	return c.found(), c.request()
}

func (c *memoryCluster) observe(ctx context.Context, p v1.Patch) (s *situation, err error) {
	s = &situation{patch: p, target: p.Target(), fields: changeOf(p), found: c.found()}
	if s.coverage, err = c.cover(ctx, p, nil, nil); err != nil {
		return nil, err
	}
	s.live, err = c.read(ctx, s.target)
	s.ownership, s.previewed = s.found.Assess(s.live, s.fields), c.previewed
	return s, err
}

func (c *memoryCluster) read(context.Context, v1.ObjectRef) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
	return live, errors.Join(fieldpath.Set(live.Object, replicas.Path, c.live), c.request())
}

func (c *memoryCluster) otherRules(context.Context, v1.Patch, v1.GitOpsOwner) ([]gitops.Rule, error) {
	return nil, c.request()
}

func (c *memoryCluster) newer(context.Context, v1.Patch) ([]writeback.Change, error) {
	return c.successors, c.request()
}

func (c *memoryCluster) origin(context.Context, *v1.Grant) (*v1.Proposal, error) {
	return c.proposal, nil
}

func (c *memoryCluster) shared(context.Context, *v1.Grant) (bool, error) {
	return c.proposal != nil, nil
}

func (c *memoryCluster) mayAdd(context.Context, *v1.Grant, v1.ChangePreview) error {
	return c.request()
}

func (c *memoryCluster) autoscaled(context.Context, *situation) (map[string]string, error) {
	return nil, c.request()
}

func (c *memoryCluster) cover(ctx context.Context, p v1.Patch, _ *v1.Order, _ []v1.Consequence) (*approvals.Coverage, error) {
	change := approvals.Change{Verb: v1.VerbPatch, Target: p.Target(), Paths: []string{replicas.Path}}
	coverage, err := approvals.Policies{Reader: c.policy}.Cover(ctx, p.GetStatus().Grant.Proposer, change)
	return coverage, cmp.Or(err, c.request())
}

func (c *memoryCluster) rehearse(context.Context, *situation, forge.Proof) (string, error) {
	return "", c.request()
}

func (*memoryCluster) storesAsLive(context.Context, *situation) bool { return false }

// stores gives an absent number of replicas its default.
func (c *memoryCluster) stores(_ context.Context, _ *situation, values []v1.GitValue) (map[string]string, error) {
	stored := map[string]string{}
	for _, value := range values {
		stored[value.Path] = cmp.Or(value.Value, "1")
	}
	return stored, c.request()
}

func (c *memoryCluster) edit(_ context.Context, edit *gitops.Edit) error {
	if err := c.request(); err != nil {
		return err
	}
	c.beforeEdit(edit.Fields[0].After)
	c.owner.entry = edit.Fields[0].After
	return c.request()
}

func (c *memoryCluster) update(_ context.Context, _ v1.Patch, change func(v1.Patch) error) (v1.Patch, error) {
	latest := c.patch.DeepCopy()
	if err := cmp.Or(c.request(), change(latest)); err != nil {
		return nil, err
	}
	c.beforeStore(latest.Status.GitOps)
	c.patch = latest
	return latest.DeepCopy(), c.request()
}

func (c *memoryCluster) setFinalizer(_ context.Context, read v1.Patch, held bool) (v1.Patch, error) {
	if err := c.request(); err != nil {
		return nil, err
	}
	if !equality.Semantic.DeepEqual(read, c.patch) {
		return nil, apierrors.NewConflict(schema.GroupResource{}, c.patch.Name, errors.New("it has changed"))
	}
	if c.patch.Finalizers = nil; held {
		c.patch.Finalizers = []string{Finalizer}
	}
	return c.patch.DeepCopy(), c.request()
}

func (c *memoryCluster) updateHeirs(context.Context, v1.Patch, string, func(v1.IgnoreRule) v1.IgnoreRule) error {
	return c.request()
}

func (c *memoryCluster) record(_ context.Context, records ...audit.Record) error {
	if err := c.request(); err != nil {
		return err
	}
	for _, r := range records {
		c.log[r.ID] = r
	}
	return c.request()
}

func (c *memoryCluster) announce(_ v1.Patch, event notice) { c.events = append(c.events, event.reason) }

// recorded reports whether the log has one of these results for an order.
func (c *memoryCluster) recorded(order string, results ...string) bool {
	for _, r := range c.log {
		if r.Digest == order && slices.Contains(results, r.Result) {
			return true
		}
	}
	return false
}
