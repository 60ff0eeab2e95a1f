package approvals

import (
	"context"
	"errors"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/patch"
)

// shelf holds policies, and objects by name. It notes which objects were read.
type shelf struct {
	policies []v1alpha1.ApprovalPolicy
	objects  map[string]map[string]any
	read     []string
}

func parse(text string) map[string]any {
	encoded, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		panic(err)
	}
	return fieldpath.Decode(string(encoded)).(map[string]any)
}

func shelfOf(policies ...v1alpha1.ApprovalPolicy) *shelf {
	return &shelf{policies: policies, objects: map[string]map[string]any{
		"shop": parse(`{metadata: {labels: {env: prod, team: a}, annotations: {slack: C0A, hidden: s3cret}}}`),
		"mall": parse(`{metadata: {labels: {env: prod, team: b}}}`),
		"web":  parse(`{metadata: {labels: {tier: front}}, spec: {replicas: 2, size: 2, template: {metadata: {labels: {app: web}}}}}`),
	}}
}

func (s *shelf) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if s.read = append(s.read, key.Name); s.objects[key.Name] == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	into.(*unstructured.Unstructured).Object = fieldpath.Clone(s.objects[key.Name])
	return nil
}

func (s *shelf) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	into.(*v1alpha1.ApprovalPolicyList).Items = slices.Clone(s.policies)
	return nil
}

func (s *shelf) label(name, key, value string) {
	if err := fieldpath.Set(s.objects[name], "/metadata/labels/"+key, fieldpath.Encode(value)); err != nil {
		panic(err)
	}
}

// written is a policy over Deployments, with some of its spec in YAML.
func written(name, spec string) v1alpha1.ApprovalPolicy {
	p := policy(name, "/spec", "/metadata")
	if parse(spec)["targets"] != nil {
		p.Spec.Targets = nil
	}
	if err := yaml.UnmarshalStrict([]byte(spec), &p.Spec); err != nil {
		panic(err)
	}
	return p
}

type step struct {
	target v1alpha1.ObjectRef
	merge  string
}

// candidate previews merge patches, each on the result of the last.
func (s *shelf) candidate(t *testing.T, steps ...step) (c Candidate, err error) {
	c.Spec = &v1alpha1.ProposalSpec{Proposer: agent}
	last := fieldpath.Clone(map[string]any{"web": s.objects["web"], "shop": s.objects["shop"]})
	for _, step := range steps {
		spec := v1alpha1.PatchSpec{Patch: &runtime.RawExtension{Raw: []byte(fieldpath.Encode(parse(step.merge)))}}
		change, err := patch.Apply(&spec, last[step.target.Name].(map[string]any))
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		last[step.target.Name], c.Effects = change.After, append(c.Effects, Effect{change.Before, change.After})
		c.Spec.Patches = append(c.Spec.Patches, v1alpha1.ProposedPatch{PatchSpec: spec})
		c.Preview = append(c.Preview, v1alpha1.ChangePreview{Verb: v1alpha1.VerbPatch, Target: step.target, Fields: change.Fields})
	}
	if c.Coverage, err = (Policies{Reader: s}).Cover(t.Context(), agent, Previewed(c.Preview)...); err != nil {
		return c, err
	}
	if err = c.Coverage.CheckRules(t.Context(), c.Effects...); err != nil {
		return Candidate{}, err
	}
	return c, nil
}

var (
	shop   = namespaceOf(web)
	grow   = step{web, `{spec: {replicas: 3}}`}
	byTeam = `{approvers: [], approversFrom: "['team-' + namespaceObject.metadata.labels.team]"}`
)

func TestSelectorsReadOnlyWhatTheyNeed(t *testing.T) {
	for target, c := range map[string]struct {
		reason string
		read   []string
	}{
		`selector: {}`:                           {"", nil},
		`selector: {matchLabels: {tier: front}}`: {"", []string{"web"}},
		`selector: {matchExpressions: [{key: tier, operator: NotIn, values: [front]}]}`:            {ReasonNotCovered, []string{"web"}},
		`namespaceSelector: {matchLabels: {env: prod}}`:                                            {"", []string{"shop"}},
		`namespaceSelector: {matchLabels: {env: staging}}, selector: {matchLabels: {tier: front}}`: {ReasonNotCovered, []string{"shop"}},
		`selector: {matchLabels: {tier: front}}, paths: [/spec/size]`:                              {ReasonNotCovered, nil},
		`selector: {matchLabels: {tier: front}}, names: [db]`:                                      {ReasonNotCovered, nil},
	} {
		g, s := NewWithT(t), shelfOf(written("p", `{targets: [{group: apps, kind: Deployment, `+target+`}]}`))
		_, err := s.candidate(t, grow)
		g.Expect(reasonOf(err)).To(Equal(c.reason), "%s: %v", target, err)
		g.Expect(s.read).To(Equal(c.read), target)
	}
}

func TestANamespaceSelectorTakesInNoOtherClusterScopedObject(t *testing.T) {
	g := NewWithT(t)
	policies := Policies{Reader: shelfOf(written("p", `{targets: [{group: "*", kind: "*", namespaceSelector: {matchExpressions: [{key: env, operator: NotIn, values: [x]}]}}]}`))}
	g.Expect(policies.Cover(t.Context(), agent, Change{Verb: v1alpha1.VerbPatch, Target: shop})).Error().NotTo(HaveOccurred())
	g.Expect(policies.Cover(t.Context(), agent, Change{Verb: v1alpha1.VerbPatch, Target: v1alpha1.ObjectRef{APIVersion: "v1", Kind: "Node", Name: "web"}})).Error().
		To(MatchError(HaveSuffix("The selectors of ApprovalPolicy p do not match it.")))
}

func TestEachTeamNeedsItsOwnQuorum(t *testing.T) {
	g := NewWithT(t)
	p := written("p", byTeam)
	p.Spec.Slack = &v1alpha1.SlackRoute{Channel: "C0ALL", ChannelFrom: `namespaceObject.metadata.?annotations.?slack.orValue('')`}
	elsewhere := web
	elsewhere.Namespace = "mall"
	c, err := shelfOf(p).candidate(t, grow, step{elsewhere, `{spec: {size: 3}}`})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(c.Coverage.Names()).To(Equal([]string{"p (group team-a)", "p (group team-b)"}))
	g.Expect(c.Coverage.SlackChannels()).To(Equal([]string{"C0A", "C0ALL"}))
	g.Expect(c.Coverage.Policies()).To(Equal([]v1alpha1.ApprovalPolicy{p}), "the log gets the policy as it was written")
	g.Expect(c.Coverage.missing([]v1alpha1.Identity{person("ann", "team-a"), person("al", "team-a")})).To(Equal("policy p needs 1 more from group team-b"))
	g.Expect(c.Coverage.missing([]v1alpha1.Identity{person("ann", "team-a"), person("bo", "team-b")})).To(BeEmpty())
}

func TestAFailingExpressionDeniesAndQuotesNoValue(t *testing.T) {
	const hidden = "namespaceObject.metadata.annotations.hidden"
	for spec, says := range map[string]string{
		`{approversFrom: "[namespaceObject.metadata.labels.owner]"}`:           `spec.approversFrom reads "owner", which is not there.`,
		`{approversFrom: "[{'a': 'b'}[` + hidden + `]]"}`:                      "spec.approversFrom fails on these values.",
		`{approversFrom: "` + hidden + `"}`:                                    "spec.approversFrom fails on these values.",
		`{approversFrom: "[object.spec.replicas]"}`:                            "spec.approversFrom fails on these values.",
		`{approvers: [], approversFrom: "[]"}`:                                 "its approversFrom gives no group.",
		`{approversFrom: "['']"}`:                                              "spec.approversFrom fails on these values.",
		`{slack: {channel: C0ALL, channelFrom: "` + hidden + `"}}`:             "spec.slack.channelFrom fails on these values.",
		`{rules: [{expression: "ip(` + hidden + `).family() == 4"}]}`:          "spec.rules[0] fails on these values.",
		`{rules: [{expression: "` + hidden + `", message: No.}]}`:              "No. It counts as broken, as spec.rules[0] fails on these values.",
		`{rules: [{expression: "isQuantity('1e99999') || true"}]}`:             "spec.rules[0] costs too much to evaluate.",
		`{rules: [{expression: "true"}, {expression: "request.name == 'x'"}]}`: "breaks rule 2 of ApprovalPolicy p: request.name == 'x'",
	} {
		_, err := shelfOf(written("p", spec), policy("lax")).candidate(t, grow)
		NewWithT(t).Expect(err).To(MatchError(And(HaveSuffix(says), Not(ContainSubstring("s3cret")))), spec)
		NewWithT(t).Expect(reasonOf(err)).To(BeElementOf(ReasonNotRouted, ReasonRuleFailed), spec)
	}
}

func TestLabelsAreThoseBeforeTheChange(t *testing.T) {
	g := NewWithT(t)
	s := shelfOf(written("p", `{approvers: [], approversFrom: "[object.metadata.labels.tier]"}`))
	relabel := step{web, `{metadata: {labels: {tier: back}}}`}
	c, err := s.candidate(t, grow, relabel)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(c.Coverage.Approvers()).To(Equal(group("front")))
	g.Expect(s.candidate(t, relabel, grow)).Error().To(MatchError(ContainSubstring("Put that one last")))

	s.label("web", "tier", "back")
	grant := &v1alpha1.Grant{Proposer: agent, Approvers: []v1alpha1.Identity{person("fay", "front")}, Fields: c.Preview[1].Fields}
	g.Expect(Policies{Reader: s}.ForGrant(t.Context(), grant, web, FieldPaths(grant.Fields))).Error().NotTo(HaveOccurred(), "its own write does not unseat a grant")
	grant.Fields = c.Preview[0].Fields
	g.Expect(Policies{Reader: s}.ForGrant(t.Context(), grant, web, FieldPaths(grant.Fields))).Error().To(MatchError(ContainSubstring("needs 1 more from group back")))
}

func TestAPredictionCannotHideALabel(t *testing.T) {
	s := shelfOf(policy("lax"), written("strict", `{approvers: [{kind: Group, name: security}], targets: [{group: apps, kind: Deployment, selector: {matchLabels: {tier: front}}}]}`))
	grant := &v1alpha1.Grant{Proposer: agent, Approvers: []v1alpha1.Identity{person("sam", "sre")}, Predicted: true, Fields: []v1alpha1.FieldChange{{Path: "/metadata/labels/tier", After: `"front"`}}}
	NewWithT(t).Expect(Policies{Reader: s}.ForGrant(t.Context(), grant, web, []string{"/spec/replicas"})).Error().To(MatchError(ContainSubstring("group security")))
}

func TestANewObjectGoesByItsManifestAndItsNewNamespace(t *testing.T) {
	g := NewWithT(t)
	p := written("p", byTeam)
	p.Spec.Targets = []v1alpha1.PolicyTarget{{Group: "*", Kind: "*", Verbs: []v1alpha1.Verb{v1alpha1.VerbCreate}, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"example.com/new": "yes"}}}}
	changes, err := Declared(&v1alpha1.ProposalSpec{Objects: []runtime.RawExtension{
		{Raw: []byte(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"fair","labels":{"team":"c","example.com/new":"yes"}}}`)},
		{Raw: []byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"fair","name":"stall","labels":{"example.com/new":"yes"}}}`)},
	}})
	g.Expect(err).NotTo(HaveOccurred())
	coverage, err := Policies{Reader: shelfOf(p)}.Cover(t.Context(), agent, changes...)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(coverage.Approvers()).To(Equal(group("team-c")))
}

func TestAnUndoOutlastsTheLabels(t *testing.T) {
	g, s := NewWithT(t), shelfOf(written("p", byTeam))
	c, err := s.candidate(t, grow)
	g.Expect(err).NotTo(HaveOccurred())
	p := &v1alpha1.ObjectPatch{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}, Spec: c.Spec.Patches[0].PatchSpec}
	p.Spec.TargetRef = v1alpha1.TargetRef{APIVersion: web.APIVersion, Kind: web.Kind, Name: web.Name}
	grant := &v1alpha1.Grant{Proposer: agent, Fields: c.Preview[0].Fields, Routes: c.Coverage.Routes(0)}
	asked := func(policies Policies, undo bool) ([]v1alpha1.Subject, error) {
		coverage, err := policies.forPatch(t.Context(), p, grant, undo)
		if err != nil {
			return nil, err
		}
		return coverage.Approvers(), nil
	}
	policies := Policies{Reader: s}
	s.label("shop", "team", "b")
	g.Expect(asked(policies, true)).To(Equal(append(group("team-a"), group("team-b")...)))
	g.Expect(asked(policies, false)).To(Equal(group("team-b")))
	s.read = nil
	g.Expect(asked(policies.ForList(), true)).To(Equal(group("team-a")))
	g.Expect(s.read).To(BeEmpty())

	s.policies[0].Spec.ApproversFrom = "['owners-' + namespaceObject.metadata.labels.team]"
	g.Expect(asked(policies.ForList(), true)).To(Equal(group("owners-b")), "groups from an expression that is gone count for nothing")
	s.policies[0] = written("p", byTeam)
	delete(s.objects, "shop")
	g.Expect(asked(policies, true)).To(Equal(group("team-a")))
}

func TestRulesSeeChangesToOneObjectTogether(t *testing.T) {
	g := NewWithT(t)
	total := shelfOf(written("p", `{rules: [{expression: "object.spec.replicas * object.spec.size <= 2 * oldObject.spec.replicas * oldObject.spec.size"}]}`))
	g.Expect(total.candidate(t, grow)).Error().NotTo(HaveOccurred())
	g.Expect(total.candidate(t, grow, step{web, `{spec: {size: 3}}`})).Error().To(HaveField("Reason", ReasonRuleFailed))

	c, _ := total.candidate(t, grow)
	g.Expect(c.Coverage.CheckRules(t.Context(), Effect{})).To(MatchError(ContainSubstring("does not exist")))
}

func TestRulesHoldForConsequences(t *testing.T) {
	s := shelfOf(written("p", `{rules: [{expression: "object.spec.size <= 4"}]}`))
	check := func(size string) error {
		consequence := v1alpha1.Consequence{Kind: v1alpha1.ConsequenceField, Object: web, Path: "/spec/size", Before: "2", After: size}
		coverage, err := Policies{Reader: s}.Cover(t.Context(), agent, Entailed([]v1alpha1.Consequence{consequence})...)
		if err != nil {
			return errors.New("it is not covered")
		}
		return coverage.CheckConsequences(t.Context())
	}
	NewWithT(t).Expect(check("4")).To(Succeed())
	NewWithT(t).Expect(check("5")).To(HaveField("Reason", ReasonRuleFailed))
}

func TestMalformed(t *testing.T) {
	for spec, says := range map[string]string{
		`{rules: [{expression: "objet.spec"}]}`:                    "spec.rules[0]: Invalid value: column 1: undeclared reference",
		`{rules: [{expression: "1 + 1"}]}`:                         "must give a bool",
		`{approversFrom: "'sre'"}`:                                 "must give a list(string)",
		`{approversFrom: "[1]"}`:                                   "must give a list(string)",
		`{slack: {}}`:                                              "spec.slack.channel: Required",
		`{autoApprove: {when: "("}}`:                               "spec.autoApprove.when",
		`{autoApprove: {}, targets: [{kind: Pod, paths: ["/*"]}]}`: "spec.targets[0].paths: Required",
		`{targets: [{kind: Pod, selector: {matchExpressions: [{key: a, operator: Near}]}}]}`: "spec.targets[0].selector",
	} {
		p := written("p", spec)
		NewWithT(t).Expect(Malformed(&p.Spec).ToAggregate()).To(MatchError(ContainSubstring(says)), spec)
	}
}

func TestGitOnlyLeavesAPullRequestOrBreakingGlass(t *testing.T) {
	g := NewWithT(t)
	coverage, err := cover([]v1alpha1.ApprovalPolicy{policy("lax"), written("p", `{gitOnly: true}`)}, agent, patching("/spec/replicas"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(coverage.Remedies()).To(ConsistOf(v1alpha1.RemedyPullRequest))
	g.Expect(coverage.CheckAction(v1alpha1.ActionApply, false)).To(HaveField("Reason", ReasonGitOnly))
	g.Expect(coverage.CheckAction(v1alpha1.ActionKeep, false)).To(HaveField("Reason", ReasonGitOnly))
	g.Expect(coverage.CheckAction(v1alpha1.ActionApply, true)).To(Succeed())
	g.Expect(coverage.CheckAction(v1alpha1.ActionApproveAsPullRequest, false)).To(Succeed())
}

type unreachable struct{}

func (unreachable) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return errors.New("an empty namespace may not be set when a resource name is provided")
}

func TestATargetThatCannotBeReadFailsADecisionButNoList(t *testing.T) {
	g := NewWithT(t)
	gate := &Gate{Policies: Policies{Reader: shelfOf(written("p", byTeam)), Objects: unreachable{}}}
	p := &v1alpha1.Proposal{Spec: v1alpha1.ProposalSpec{Proposer: agent}}
	p.Status.Preview = []v1alpha1.ChangePreview{{Verb: v1alpha1.VerbPatch, Target: web, Fields: []v1alpha1.FieldChange{{Path: "/spec/replicas"}}}}
	g.Expect(gate.Access(t.Context(), person("ann", "team-a"), p)).To(BeZero())
	_, err := gate.Policies.ForProposal(t.Context(), p)
	g.Expect(err).To(MatchError(errUnread))
	g.Expect(reasonOf(err)).To(BeEmpty(), "it may pass")
}

func TestAnUnansweredCheckOfRightsIsNoNo(t *testing.T) {
	_, err := shelfOf(written("p", `{rules: [{expression: "!authorizer.requestResource.check('patch').allowed()"}]}`)).candidate(t, grow)
	NewWithT(t).Expect(err).To(MatchError(errOffline))
}
