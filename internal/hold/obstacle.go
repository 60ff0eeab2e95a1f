package hold

import (
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/gitops"
)

// WebhookName is the hold's entry in the MutatingWebhookConfiguration.
const WebhookName = "hold.countersign.dev"

// managers are the field managers of the owners, by kind, under which a hold has been shown to work.
var managers = map[string]string{"Application": "argocd-controller", "Kustomization": "kustomize-controller"}

// replacing is a gitops.Behaviour whose owner may write whole objects.
type replacing interface {
	Replaces(live *unstructured.Unstructured) bool
}

// Obstacle says in a sentence why a hold cannot work for an object under its owner, or nothing.
func Obstacle(owner *gitops.Found, live *unstructured.Unstructured) string {
	tool, mayReplace := owner.Behaviour.(replacing)
	switch {
	case managers[owner.Owner.Kind] == "":
		return fmt.Sprintf("A hold is not known to work under %s.", gitops.Name(owner.Owner))
	case mayReplace && tool.Replaces(live):
		return fmt.Sprintf("%s syncs this object with Replace=true, under which a hold is not known to work.", gitops.Name(owner.Owner))
	case live.GroupVersionKind().Group == admissionv1.GroupName:
		return fmt.Sprintf("The API server asks no webhook about a %s, so it cannot be held.", live.GetKind())
	}
	return ""
}

// Missing says in a sentence that the installation lacks the hold's webhook, or nothing.
func Missing(ctx context.Context, from client.Reader) (string, error) {
	var installed admissionv1.MutatingWebhookConfiguration
	if err := from.Get(ctx, client.ObjectKey{Name: "countersign"}, &installed); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("reading the MutatingWebhookConfiguration countersign: %w", err)
	}
	if slices.ContainsFunc(installed.Webhooks, func(hook admissionv1.MutatingWebhook) bool { return hook.Name == WebhookName }) {
		return "", nil
	}
	return "The webhook " + WebhookName + " is not installed. An administrator can add it by applying this version's manifests or chart.", nil
}
