package approvals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/common/types"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/expression"
)

// A policy that selects or routes is asked in two steps. A scene reads the labels and gives each change its routes.
// With those, resolve makes a plain policy of it, which is all that the rest of the gate knows.

// These keep a change's routes small, as they are stored with it.
const (
	maxGroups    = 16
	maxGroupName = 253
)

var channelID = regexp.MustCompile(`^[CG][A-Z0-9]{1,32}$`)

// IsChannelID tells a Slack channel's id from its name.
func IsChannelID(text string) bool { return channelID.MatchString(text) }

// coverNow covers the changes by the labels of the present.
func (p Policies) coverNow(ctx context.Context, everyone, policies []v1alpha1.ApprovalPolicy, proposer v1alpha1.Proposer, changes []Change) (*Coverage, error) {
	s := p.sceneOf(proposer, changes)
	s.everyone = everyone
	if anyLooks(policies) && !p.AsRecorded {
		err := screen(policies, proposer, changes)
		if err == nil {
			changes, err = s.route(ctx, policies)
		}
		if err != nil {
			return nil, err
		}
	}
	coverage, err := coverBy(policies, proposer, changes)
	if err == nil {
		coverage.scene = s
	}
	return coverage, err
}

// coverThenAndNow is for seeing and undoing, which take one approver of any policy. Whoever was asked keeps
// that say after the labels have changed or the target has gone, and whoever the labels name now gains it.
func (p Policies) coverThenAndNow(ctx context.Context, policies []v1alpha1.ApprovalPolicy, proposer v1alpha1.Proposer, changes []Change) (*Coverage, error) {
	then, err := coverBy(policies, proposer, changes)
	if !anyLooks(policies) || err == nil && p.listed != nil {
		return then, err
	}
	now, nowErr := p.coverNow(ctx, policies, policies, proposer, changes)
	if err != nil {
		return now, nowErr
	}
	if nowErr == nil {
		for _, change := range now.changes {
			then.add(policies, resolveAll(policies, change), change)
		}
	}
	return then, nil
}

func anyLooks(policies []v1alpha1.ApprovalPolicy) bool {
	return slices.ContainsFunc(policies, func(policy v1alpha1.ApprovalPolicy) bool { return looks(&policy.Spec) })
}

// looks reports whether a policy selects or routes.
func looks(spec *v1alpha1.ApprovalPolicySpec) bool {
	return spec.ApproversFrom != "" || spec.Slack != nil && spec.Slack.ChannelFrom != "" || slices.ContainsFunc(spec.Targets, hasSelector)
}

func hasSelector(target v1alpha1.PolicyTarget) bool {
	return selects(target.NamespaceSelector) || selects(target.Selector)
}

func selects(selector *metav1.LabelSelector) bool {
	return selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0
}

// selection spells a target's selectors, and is empty if it has none.
func selection(target *v1alpha1.PolicyTarget) string {
	var parts []string
	if selects(target.NamespaceSelector) {
		parts = append(parts, "namespaceSelector "+metav1.FormatLabelSelector(target.NamespaceSelector))
	}
	if selects(target.Selector) {
		parts = append(parts, "selector "+metav1.FormatLabelSelector(target.Selector))
	}
	return strings.Join(parts, " and ")
}

// route returns the scene's changes, each with the routes of the policies that govern it.
func (s *scene) route(ctx context.Context, policies []v1alpha1.ApprovalPolicy) (changes []Change, err error) {
	changes = slices.Clone(s.changes)
	for i := range changes {
		if changes[i].Routes, err = s.routesOf(ctx, policies, changes[i]); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

func (s *scene) routesOf(ctx context.Context, policies []v1alpha1.ApprovalPolicy, change Change) (routes []v1alpha1.Route, err error) {
	var budget expression.Budget
	for i := range policies {
		policy := &policies[i]
		if !looks(&policy.Spec) || !governs(policy, change) {
			continue
		}
		route := v1alpha1.Route{Policy: policy.Name, From: fingerprint(policy.Spec.ApproversFrom)}
		if route.Selected, err = s.selected(ctx, policy.Spec.Targets, change); err != nil {
			return nil, err
		}
		if plain := resolve(*policy, route); !governs(&plain, change) {
			continue
		}
		// A policy that must be mended blocks the change until then, whereas a refusal here would be final.
		if len(Malformed(&policy.Spec)) == 0 {
			if route.Groups, err = s.groups(ctx, approversOf(&policy.Spec), change, &budget); err == nil {
				route.Channel, err = s.channel(ctx, channelOf(&policy.Spec), change, &budget)
			}
			if err == nil && policy.Spec.ApproversFrom != "" && len(route.Groups)+len(policy.Spec.Approvers) == 0 {
				return nil, Refuse(ReasonNotRouted, "ApprovalPolicy %s names nobody to ask about %s: its approversFrom gives no group.", policy.Name, change.Target)
			}
		}
		if err != nil {
			return nil, refusal(err, ReasonNotRouted, fmt.Sprintf("ApprovalPolicy %s cannot tell whom to ask about %s: ", policy.Name, change.Target))
		}
		routes = append(routes, route)
	}
	slices.SortFunc(routes, func(a, b v1alpha1.Route) int { return strings.Compare(a.Policy, b.Policy) })
	return routes, nil
}

func (s *scene) selected(ctx context.Context, targets []v1alpha1.PolicyTarget, change Change) (selected []string, err error) {
	for i := range targets {
		target := &targets[i]
		text := selection(target)
		if text == "" || !matchesObject(target, change) || slices.Contains(selected, text) {
			continue
		}
		matches := true
		if selects(target.NamespaceSelector) {
			namespace, err := s.namespace(ctx, change.Target)
			if err != nil {
				return nil, err
			}
			matches = namespace != nil && matchesLabels(target.NamespaceSelector, namespace)
		}
		if matches && selects(target.Selector) {
			object, err := s.object(ctx, change.Target)
			if err != nil {
				return nil, err
			}
			matches = matchesLabels(target.Selector, object)
		}
		if matches {
			selected = append(selected, text)
		}
	}
	return selected, nil
}

// matchesLabels takes a malformed selector to match, so that its policy blocks the change.
func matchesLabels(selector *metav1.LabelSelector, object map[string]any) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err != nil || parsed.Matches(labels.Set((&unstructured.Unstructured{Object: object}).GetLabels()))
}

func (s *scene) groups(ctx context.Context, f formula, change Change, budget *expression.Budget) ([]string, error) {
	if f.source == "" {
		return nil, nil
	}
	value, err := s.evaluate(ctx, f, change, nil, budget)
	if err != nil {
		return nil, err
	}
	native, err := value.ConvertToNative(reflect.TypeFor[[]string]())
	groups, _ := native.([]string)
	if err != nil || len(groups) > maxGroups || slices.ContainsFunc(groups, func(name string) bool { return name == "" || len(name) > maxGroupName }) {
		return nil, &failure{f, fmt.Errorf("it must give a list of at most %d groups, with names of 1 to %d bytes", maxGroups, maxGroupName)}
	}
	return slices.Compact(slices.Sorted(slices.Values(groups))), nil
}

func (s *scene) channel(ctx context.Context, f formula, change Change, budget *expression.Budget) (string, error) {
	if f.source == "" {
		return "", nil
	}
	value, err := s.evaluate(ctx, f, change, nil, budget)
	if err != nil {
		return "", err
	}
	channel, isText := value.(types.String)
	if !isText || channel != "" && !IsChannelID(string(channel)) {
		return "", &failure{f, errors.New("it must give a channel's id, such as C0123456, and not its name")}
	}
	return string(channel), nil
}

func fingerprint(source string) string {
	if source == "" {
		return ""
	}
	return strings.TrimPrefix(hash(source), "sha256:")[:16]
}

// resolve returns the plain policy that a route makes of one that selects or routes.
func resolve(policy v1alpha1.ApprovalPolicy, route v1alpha1.Route) v1alpha1.ApprovalPolicy {
	spec := &policy.Spec
	spec.Targets = slices.DeleteFunc(slices.Clone(spec.Targets), func(target v1alpha1.PolicyTarget) bool {
		// Most policies select nothing of most changes, and spelling a selector takes time.
		return hasSelector(target) && (len(route.Selected) == 0 || !slices.Contains(route.Selected, selection(&target)))
	})
	spec.Approvers = slices.Clip(spec.Approvers)
	for _, name := range route.Groups {
		spec.Approvers = append(spec.Approvers, v1alpha1.Subject{Kind: rbacv1.GroupKind, Name: name})
	}
	if spec.Slack != nil {
		spec.Slack = &v1alpha1.SlackRoute{Channel: cmp.Or(route.Channel, spec.Slack.Channel)}
	}
	return policy
}

// resolveAll returns the policies as they bear on one change. It leaves out those whose approvers its routes do not know.
func resolveAll(policies []v1alpha1.ApprovalPolicy, change Change) []v1alpha1.ApprovalPolicy {
	if !anyLooks(policies) {
		return policies
	}
	var plain []v1alpha1.ApprovalPolicy
	for _, policy := range policies {
		var route v1alpha1.Route
		if at := slices.IndexFunc(change.Routes, func(r v1alpha1.Route) bool { return r.Policy == policy.Name }); at >= 0 {
			route = change.Routes[at]
		}
		if policy.Spec.ApproversFrom == "" {
			route.Groups = nil
		} else if route.From != fingerprint(policy.Spec.ApproversFrom) {
			continue
		}
		plain = append(plain, resolve(policy, route))
	}
	return plain
}

// governing returns the plain policies that govern a change.
func governing(policies []v1alpha1.ApprovalPolicy, change Change) []v1alpha1.ApprovalPolicy {
	return slices.DeleteFunc(slices.Clone(resolveAll(policies, change)), func(policy v1alpha1.ApprovalPolicy) bool { return !governs(&policy, change) })
}

// explainSelectors adds the policies that labels kept from covering a change to its refusal. It names no label.
func explainSelectors(err error, written, plain []v1alpha1.ApprovalPolicy, change Change) error {
	var passed []string
	for i := range written {
		selected := func(policy v1alpha1.ApprovalPolicy) bool {
			return policy.Name == written[i].Name && governs(&policy, change)
		}
		if governs(&written[i], change) && !slices.ContainsFunc(plain, selected) {
			passed = append(passed, written[i].Name)
		}
	}
	if len(passed) == 0 {
		return err
	}
	slices.Sort(passed)
	return Refuse(ReasonNotCovered, "%v The selectors of ApprovalPolicy %s do not match it.", err, strings.Join(passed, ", "))
}
