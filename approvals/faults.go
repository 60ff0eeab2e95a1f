package approvals

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Faults lists what keeps a policy from being evaluated. Such a policy blocks every change it governs.
func Faults(spec *v1alpha1.ApprovalPolicySpec) field.ErrorList {
	at := field.NewPath("spec")
	var faults field.ErrorList
	for i, window := range spec.Windows {
		if _, err := parseWindow(window); err != nil {
			faults = append(faults, field.Invalid(at.Child("windows").Index(i), window.Schedule, err.Error()))
		}
	}
	for i, target := range spec.Targets {
		faults = append(faults, pathFaults(target.Paths, at.Child("targets").Index(i).Child("paths"))...)
	}
	return slices.Concat(faults, pathFaults(spec.IgnorablePaths, at.Child("ignorablePaths")), Malformed(spec))
}

// Malformed lists the faults in a policy's expressions, selectors and standing approval, which admission refuses.
func Malformed(spec *v1alpha1.ApprovalPolicySpec) field.ErrorList {
	at := field.NewPath("spec")
	var faults field.ErrorList
	for _, e := range expressionsOf(spec) {
		if _, err := e.compile(); err != nil {
			faults = append(faults, field.Invalid(e.at, field.OmitValueType{}, err.Error()))
		}
	}
	for i, target := range spec.Targets {
		at := at.Child("targets").Index(i)
		faults = append(faults, validation.ValidateLabelSelector(target.NamespaceSelector, validation.LabelSelectorValidationOptions{}, at.Child("namespaceSelector"))...)
		faults = append(faults, validation.ValidateLabelSelector(target.Selector, validation.LabelSelectorValidationOptions{}, at.Child("selector"))...)
		all := func(path string) bool { return strings.Trim(path, "/*") == "" }
		if spec.AutoApprove != nil && (len(target.Paths) == 0 || slices.ContainsFunc(target.Paths, all)) {
			faults = append(faults, field.Required(at.Child("paths"), "with autoApprove, each target must name the fields that it opens"))
		}
	}
	if route := spec.Slack; route != nil && route.Channel == "" && route.ChannelFrom == "" {
		faults = append(faults, field.Required(at.Child("slack", "channel"), "give a channel's id, or channelFrom"))
	}
	return faults
}

func pathFaults(paths []string, at *field.Path) field.ErrorList {
	var faults field.ErrorList
	for i, path := range paths {
		if malformed(path) {
			faults = append(faults, field.Invalid(at.Index(i), path, "must be a JSON pointer such as /spec/replicas"))
		}
	}
	return faults
}

// Problems lists a policy's faults, and why else it will not do what its author meant.
func Problems(spec *v1alpha1.ApprovalPolicySpec) []string {
	var problems []string
	for _, fault := range Faults(spec) {
		problems = append(problems, fault.Error())
	}
	if len(spec.Proposers) == 0 {
		problems = append(problems, "spec.proposers is empty, so the policy covers nobody (a trusted author must be a proposer too)")
	}
	if len(spec.Targets) == 0 {
		problems = append(problems, "spec.targets is empty, so the policy covers nothing")
	}
	for i, target := range spec.Targets {
		if strings.Contains(target.Group, "/") || target.Group == "v1" || target.Group == "core" {
			problems = append(problems, fmt.Sprintf("spec.targets[%d].group must be an API group without a version, and empty for the core group", i))
		}
	}
	for _, subject := range slices.Concat(spec.Proposers, spec.TrustedAuthors) {
		if subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace == "" {
			problems = append(problems, fmt.Sprintf("service account %s needs a namespace", subject.Name))
		}
	}
	isKind := func(kind string) func(v1alpha1.Subject) bool {
		return func(s v1alpha1.Subject) bool { return s.Kind == kind }
	}
	if slices.ContainsFunc(slices.Concat(spec.Approvers, spec.BreakGlass), isKind(rbacv1.ServiceAccountKind)) {
		problems = append(problems, "a service account cannot sign in, so it cannot be in spec.approvers or spec.breakGlass")
	}
	trustOnly := len(spec.Approvers) == 0 && len(spec.TrustedAuthors) > 0
	people := map[string]bool{}
	for _, approver := range spec.Approvers {
		people[approver.Name] = true
	}
	if !trustOnly && spec.ApproversFrom == "" && !slices.ContainsFunc(spec.Approvers, isKind(rbacv1.GroupKind)) && len(people) < int(quorum(spec)) {
		problems = append(problems, fmt.Sprintf("spec.requiredApprovals is %d, but spec.approvers names %d people", quorum(spec), len(people)))
	}
	if spec.GitOnly {
		problems = append(problems, gitOnlyProblems(spec)...)
	}
	return problems
}

func gitOnlyProblems(spec *v1alpha1.ApprovalPolicySpec) (problems []string) {
	if spec.Remedies != nil && !slices.Contains(spec.Remedies, v1alpha1.RemedyPullRequest) {
		problems = append(problems, "spec.gitOnly leaves only pull requests, and spec.remedies does not list PullRequest")
	}
	if spec.AutoApprove != nil || len(spec.TrustedAuthors) > 0 {
		problems = append(problems, "spec.gitOnly allows no live write, so spec.autoApprove and spec.trustedAuthors have no effect")
	}
	return problems
}
