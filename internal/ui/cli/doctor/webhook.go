package doctor

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/hold"
)

const areaWebhook = "Webhook"

const unreachable = "See that the server's Pods are ready (kubectl get pods, kubectl logs), and that no firewall or NetworkPolicy keeps the API server from " +
	"their port named webhook. A private GKE cluster's firewall admits only 443 and 10250. On Fargate and on the host's network the kubelet has 10250, " +
	"so set the chart's webhookPort to another."

var exempted = regexp.MustCompile(`system:serviceaccount:([a-z0-9-]+):([a-z0-9.-]+)`)

// configuration stands for both kinds: the validating one has every field that matters here.
type configuration = admissionv1.ValidatingWebhookConfiguration

func (d *doctor) checkWebhookConfiguration(ctx context.Context) error {
	shipped, err := config.Read[configuration]("webhook/*ating.yaml")
	if err != nil {
		return err
	}
	since := len(d.Checks)
	for _, want := range shipped {
		var live unstructured.Unstructured
		var have configuration
		live.SetGroupVersionKind(want.GroupVersionKind())
		if err := d.Get(ctx, client.ObjectKeyFromObject(want), &live); apierrors.IsNotFound(err) {
			d.fail(areaWebhook, reinstall, "%s %s is missing", want.Kind, want.Name)
			continue
		} else if err != nil {
			return err
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &have); err != nil {
			return err
		}
		for i := range want.Webhooks {
			if hook := &want.Webhooks[i]; hook.Name == hold.WebhookName {
				d.compareHold(hook, have.Webhooks)
			} else {
				d.compareWebhook(hook, have.Webhooks)
			}
		}
	}
	d.pass(since, areaWebhook, "Both configurations are complete, and fail closed where they must")
	return nil
}

func (d *doctor) compareWebhook(want *admissionv1.ValidatingWebhook, all []admissionv1.ValidatingWebhook) {
	i := slices.IndexFunc(all, func(have admissionv1.ValidatingWebhook) bool { return have.Name == want.Name })
	if i < 0 {
		d.fail(areaWebhook, reinstall, "The webhook %s is missing", want.Name)
		return
	}
	have := &all[i]
	for _, condition := range have.MatchConditions {
		if parts := exempted.FindStringSubmatch(condition.Expression); parts != nil {
			d.server = account{parts[1], parts[2]}
		}
	}
	switch uncovered := uncovered(want.Rules, have.Rules); {
	case len(have.ClientConfig.CABundle) == 0:
		d.fail(areaWebhook, "The server fills it in as it starts: read its log, and keep a GitOps tool from resetting the field.", "%s has no caBundle", have.Name)
	case *want.FailurePolicy == admissionv1.Fail && *have.FailurePolicy != admissionv1.Fail:
		d.fail(areaWebhook, "Set failurePolicy: Fail.", "%s lets requests through while the server is down, so a proposer's name could be forged", have.Name)
	case selects(have.ObjectSelector):
		d.fail(areaWebhook, "Remove its objectSelector.", "%s can be avoided with a label", have.Name)
	case uncovered != "":
		d.fail(areaWebhook, reinstall, "%s is not asked about %s", have.Name, uncovered)
	case selects(have.NamespaceSelector) || len(have.MatchConditions) > len(want.MatchConditions):
		d.warn(areaWebhook, "Remove its namespaceSelector and added matchConditions, or let nobody write Countersign's kinds where they leave it out.",
			"%s is not asked about every request, so a proposer's name could be forged in the others", have.Name)
	}
}

func selects(selector *metav1.LabelSelector) bool {
	return selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0
}

// uncovered returns the first operation and resource that the installed rules leave out.
func uncovered(want, have []admissionv1.RuleWithOperations) string {
	for _, rule := range want {
		for _, resource := range rule.Resources {
			for _, operation := range rule.Operations {
				if !slices.ContainsFunc(have, func(r admissionv1.RuleWithOperations) bool {
					return slices.Contains(r.Resources, resource) && slices.Contains(r.Operations, operation)
				}) {
					return fmt.Sprintf("%s of %s", operation, resource)
				}
			}
		}
	}
	return ""
}

// checkWebhookAnswers dry-runs one Proposal that must be stamped, and one that must be refused.
func (d *doctor) checkWebhookAnswers(ctx context.Context) error {
	since := len(d.Checks)
	empty := &v1alpha1.Proposal{ObjectMeta: metav1.ObjectMeta{Namespace: d.namespace}, Spec: v1alpha1.ProposalSpec{Title: "A dry run by countersign doctor"}}
	sound := empty.DeepCopy()
	sound.Spec.Patches = []v1alpha1.ProposedPatch{{PatchSpec: v1alpha1.PatchSpec{
		TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "Namespace", Name: d.namespace},
		Patch:     &runtime.RawExtension{Raw: []byte(`{"metadata":{"labels":{"doctor":"true"}}}`)},
	}}}
	stamped, _, err := d.Admit(ctx, sound)
	if err != nil {
		return err
	}
	if stamped.Spec.Proposer.Username == "" {
		d.fail(areaWebhook, reinstall, "A Proposal in the namespace %s is not stamped with its proposer", d.namespace)
	}
	if _, _, err := d.Admit(ctx, empty); err == nil {
		d.fail(areaWebhook, reinstall, "A Proposal without changes is accepted in the namespace %s", d.namespace)
	} else if !apierrors.IsInvalid(err) {
		return err
	}
	d.pass(since, areaWebhook, "It stamps a Proposal with its proposer, and refuses a faulty one")
	return nil
}
