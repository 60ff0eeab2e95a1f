package demo

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/slack"
)

// pool is the name of a NodePool, for which the agent has made one Proposal.
type pool string

const (
	batch pool = "batch"
	spot  pool = "spot"
)

func (p pool) proposal() string { return fmt.Sprintf("%s/raise-%s-limit", sandbox.AgentNamespace, p) }

func (d Demo) click(ctx context.Context, user string, p pool, button, expected string) error {
	reply, err := d.Click(ctx, slack.Click{User: user, Proposal: p.proposal(), Action: button})
	if err != nil {
		return err
	}
	d.show(user + " is told: " + reply)
	if !strings.Contains(reply, expected) {
		return fmt.Errorf("the answer should have said %q", expected)
	}
	return nil
}

func (d Demo) showCard(ctx context.Context, p pool, expected string) error {
	var card slack.Message
	err := sandbox.Await(ctx, "a card that says "+expected, func(context.Context) (bool, error) {
		card, _ = d.Slack.Card(p.proposal())
		return strings.Contains(card.Plain(), expected), nil
	})
	d.show(card.Plain())
	return err
}

func (d Demo) showKubectl(ctx context.Context, args ...string) error {
	output, err := d.kubectl(ctx, d.Kubeconfig, "", args...)
	d.show("$ kubectl " + strings.Join(args, " ") + "\n" + output)
	return err
}

func (d Demo) expectCPU(ctx context.Context, p pool, expected string) error {
	live := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "NodePool"}}
	if err := d.Cluster.Client.Get(ctx, client.ObjectKey{Name: string(p)}, live); err != nil {
		return err
	}
	if cpu, _, _ := unstructured.NestedString(live.Object, "spec", "limits", "cpu"); cpu != expected {
		return fmt.Errorf("NodePool %s has a CPU limit of %s, and should have %s", p, cpu, expected)
	}
	return nil
}

// patchStatus is empty until the pool has a patch.
func (d Demo) patchStatus(ctx context.Context, p pool) (*v1alpha1.PatchStatus, error) {
	var patches v1alpha1.ClusterObjectPatchList
	err := d.Cluster.Client.List(ctx, &patches)
	for i := range patches.Items {
		if patches.Items[i].Spec.TargetRef.Name == string(p) {
			return &patches.Items[i].Status, nil
		}
	}
	return &v1alpha1.PatchStatus{}, err
}

func (d Demo) awaitPatch(ctx context.Context, p pool, what string, holds func(*v1alpha1.PatchStatus) bool) error {
	return sandbox.Await(ctx, what, func(ctx context.Context) (bool, error) {
		status, err := d.patchStatus(ctx, p)
		return holds(status), err
	})
}

func hasReason(reason string) func(*v1alpha1.PatchStatus) bool {
	return func(status *v1alpha1.PatchStatus) bool {
		ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.Reason == reason
	}
}

func hasRemedy(state v1alpha1.RemedyState) func(*v1alpha1.PatchStatus) bool {
	return func(status *v1alpha1.PatchStatus) bool {
		return status.GitOps != nil && status.GitOps.Remedy != nil && status.GitOps.Remedy.State == state
	}
}

func hasOwner(status *v1alpha1.PatchStatus) bool {
	return status.GitOps != nil && status.GitOps.Owner != nil
}
