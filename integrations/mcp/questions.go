package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/api/v1alpha1"
)

type policies struct {
	Policies []v1alpha1.Allowance `json:"policies,omitempty"`
	Note     string               `json:"note"`
}

func (t *tools) listPolicies(ctx context.Context, _ *sdk.CallToolRequest, _ struct{}) (policies, error) {
	answer, err := t.client.Inquire(ctx, t.namespace, v1alpha1.InquirySpec{Policies: true})
	if err != nil {
		return policies{}, err
	}
	if len(answer.Policies) == 0 {
		user, err := t.client.Username(ctx)
		return policies{Note: "No ApprovalPolicy names " + user + " as a proposer, so every Proposal is refused. An administrator must add you to one."}, err
	}
	return policies{answer.Policies, "A path covers all below it, and * stands for any one segment or any text in a name. " +
		"Omitted names, namespaces or paths mean all; an omitted group is the core group; omitted verbs mean patch only. " +
		"A selector must match the object's labels, and a namespaceSelector its namespace's. Every rule of every matching policy must hold: " +
		"it is CEL, in which object is the target after the change and oldObject before. " +
		"No person is asked if every matching policy has an autoApprove that holds. A dry run tells both. " +
		"You must also be allowed to get each target. Secrets and Countersign's own objects are never targets."}, nil
}

type ownerQuestion struct {
	APIVersion string   `json:"apiVersion" jsonschema:"the object's group and version, such as apps/v1"`
	Kind       string   `json:"kind" jsonschema:"the object's kind, such as Deployment"`
	Namespace  string   `json:"namespace,omitempty" jsonschema:"left out for a cluster-scoped object"`
	Name       string   `json:"name"`
	Paths      []string `json:"paths,omitempty" jsonschema:"the fields that you mean to change, as JSON pointers such as /spec/replicas"`
}

func (t *tools) explainOwner(ctx context.Context, _ *sdk.CallToolRequest, q ownerQuestion) (*v1alpha1.Ownership, error) {
	answer, err := t.client.Inquire(ctx, t.namespace, v1alpha1.InquirySpec{Owner: &v1alpha1.OwnerQuestion{
		Target: v1alpha1.ObjectRef{APIVersion: q.APIVersion, Kind: q.Kind, Namespace: q.Namespace, Name: q.Name}, Paths: q.Paths,
	}})
	if err != nil {
		return nil, err
	}
	return answer.Ownership, nil
}
