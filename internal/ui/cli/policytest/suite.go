package policytest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/proposer/manifest"
)

// suite is one file of cases.
type suite struct {
	// Policies are files or patterns, from the suite's own folder.
	Policies []string               `json:"policies"`
	Proposer v1alpha1.Proposer      `json:"proposer"`
	Objects  []runtime.RawExtension `json:"objects"`
	Cases    []testCase             `json:"cases"`
}

// testCase can bring its own proposer, and objects that join the suite's or replace their namesakes.
type testCase struct {
	Name     string                 `json:"name"`
	Proposer *v1alpha1.Proposer     `json:"proposer"`
	Objects  []runtime.RawExtension `json:"objects"`
	Proposal v1alpha1.ProposalSpec  `json:"proposal"`
	Expect   Verdict                `json:"expect"`
}

// The outcomes.
const (
	refused       = "Refused"
	needsApproval = "NeedsApproval"
	gitOnly       = "GitOnly"
	autoApproved  = "AutoApproved"
)

var outcomes = []string{refused, needsApproval, gitOnly, autoApproved}

// Verdict is what the policies make of a case. As an expectation, it leaves out what does not matter.
type Verdict struct {
	Outcome string `json:"outcome"`
	Reason  string `json:"reason,omitempty"`
	// Message is the refusal, or why a person must decide. An expectation has any part of it.
	Message   string   `json:"message,omitempty"`
	Policies  []string `json:"policies,omitempty"`
	Approvers []string `json:"approvers,omitempty"`
	Channels  []string `json:"channels,omitempty"`
}

func (want Verdict) differences(got Verdict) (found []string) {
	note := func(same bool, what string, want, got string) {
		if !same {
			found = append(found, fmt.Sprintf("%s: expected %s, got %s", what, cmp.Or(want, "none"), cmp.Or(got, "none")))
		}
	}
	names := func(what string, want, got []string) {
		same := want == nil || slices.Equal(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
		note(same, what, strings.Join(want, ", "), strings.Join(got, ", "))
	}
	note(want.Outcome == got.Outcome, "outcome", want.Outcome, got.Outcome)
	note(want.Reason == "" || want.Reason == got.Reason, "reason", want.Reason, got.Reason)
	if !strings.Contains(got.Message, want.Message) {
		found = append(found, fmt.Sprintf("message: expected it to contain %q", want.Message))
	}
	names("policies", want.Policies, got.Policies)
	names("approvers", want.Approvers, got.Approvers)
	names("channels", want.Channels, got.Channels)
	return found
}

func (r *Report) run(ctx context.Context, file string) error {
	s, err := readSuite(file)
	if err != nil {
		return err
	}
	policies, err := readPolicies(filepath.Dir(file), s.Policies)
	if err != nil {
		return err
	}
	for i := range policies {
		for _, problem := range approvals.Problems(&policies[i].Spec) {
			if warning := "ApprovalPolicy " + policies[i].Name + ": " + problem; !slices.Contains(r.Warnings, warning) {
				r.Warnings = append(r.Warnings, warning)
			}
		}
	}
	for i, c := range s.Cases {
		result := Result{File: file, Name: c.Name}
		if err := result.try(ctx, s, c, policies); err != nil {
			return fmt.Errorf("cases[%d]: %w", i, err)
		}
		if r.Cases = append(r.Cases, result); len(result.Differences) > 0 {
			r.Failed++
		}
	}
	return nil
}

func (r *Result) try(ctx context.Context, s *suite, c testCase, policies []v1alpha1.ApprovalPolicy) error {
	c.Proposal.Proposer = authenticated(*cmp.Or(c.Proposer, &s.Proposer))
	switch {
	case c.Name == "":
		return errors.New("it needs a name")
	case c.Proposal.Proposer.Username == "":
		return errors.New("it needs proposer.username, in the case or at the top of the file")
	case c.Proposal.Size() == 0:
		return errors.New("its proposal needs patches, objects or evictions")
	case c.Proposal.Mode == v1alpha1.ModeIndependent && c.Proposal.Size() > 1:
		return errors.New("in mode Independent each change has an outcome of its own, so give each a case")
	case !slices.Contains(outcomes, c.Expect.Outcome):
		return fmt.Errorf("expect.outcome must be one of %s", strings.Join(outcomes, ", "))
	}
	w, err := worldOf(policies, slices.Concat(s.Objects, c.Objects))
	if err != nil {
		return err
	}
	r.Got, err = w.judge(ctx, &c.Proposal)
	if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
		r.Got.Reason, r.Got.Message, r.Cause = refusal.Reason, refusal.Message, refusal.Cause
	} else if err != nil {
		return err
	}
	r.Differences = c.Expect.differences(r.Got)
	return nil
}

// authenticated adds the groups that an API server would.
func authenticated(user v1alpha1.Proposer) v1alpha1.Proposer {
	user.Groups = append(slices.Clone(user.Groups), "system:authenticated")
	if account, ok := strings.CutPrefix(user.Username, "system:serviceaccount:"); ok {
		namespace, _, _ := strings.Cut(account, ":")
		user.Groups = append(user.Groups, "system:serviceaccounts", "system:serviceaccounts:"+namespace)
	}
	return user
}

func readSuite(path string) (*suite, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	raw, err := manifest.Value(file)
	if err != nil {
		return nil, err
	}
	s := &suite{}
	if err := manifest.Decode(raw, s); err != nil {
		return nil, fmt.Errorf("it must hold policies, proposer, objects and cases: %w", err)
	}
	if len(s.Cases) == 0 || len(s.Policies) == 0 {
		return nil, errors.New("it needs a list of policies and a list of cases")
	}
	return s, nil
}

func readPolicies(dir string, patterns []string) (policies []v1alpha1.ApprovalPolicy, err error) {
	for _, pattern := range patterns {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(dir, pattern)
		}
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pattern, err)
		}
		before := len(policies)
		for _, path := range paths {
			if policies, err = appendPolicies(policies, path); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
		if len(policies) == before {
			return nil, fmt.Errorf("there is no ApprovalPolicy in %s", pattern)
		}
	}
	return policies, nil
}

var changeKinds = []string{v1alpha1.KindProposal, v1alpha1.KindObjectPatch, v1alpha1.KindClusterObjectPatch}

// appendPolicies passes over objects of other kinds, such as the RBAC that a policy comes with, but not over a misspelt policy.
func appendPolicies(policies []v1alpha1.ApprovalPolicy, path string) ([]v1alpha1.ApprovalPolicy, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	objects, err := manifest.Objects(file)
	if err != nil {
		return nil, err
	}
	for _, raw := range objects {
		var kind metav1.TypeMeta
		if json.Unmarshal(raw, &kind) != nil {
			return nil, errors.New("it holds something that is no Kubernetes object")
		}
		ours := kind.APIVersion == v1alpha1.GroupVersion.String()
		if !ours && kind.Kind != v1alpha1.KindApprovalPolicy || ours && slices.Contains(changeKinds, kind.Kind) {
			continue
		} else if !ours || kind.Kind != v1alpha1.KindApprovalPolicy {
			return nil, fmt.Errorf("%q of %q is not an ApprovalPolicy of %s", kind.Kind, kind.APIVersion, v1alpha1.GroupVersion)
		}
		var policy v1alpha1.ApprovalPolicy
		if err := manifest.Decode(raw, &policy); err != nil {
			return nil, err
		}
		if faults := approvals.Faults(&policy.Spec); len(faults) > 0 {
			return nil, fmt.Errorf("ApprovalPolicy %s: %w", policy.Name, faults.ToAggregate())
		}
		if slices.ContainsFunc(policies, func(other v1alpha1.ApprovalPolicy) bool { return other.Name == policy.Name }) {
			return nil, fmt.Errorf("ApprovalPolicy %s is given twice", policy.Name)
		}
		policies = append(policies, policy)
	}
	return policies, nil
}
