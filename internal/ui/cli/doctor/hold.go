package doctor

import (
	"bytes"
	"fmt"
	"path"
	"reflect"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/countersign/countersign/api/v1alpha1"
)

// compareHold judges the one webhook that sees other objects than Countersign's own. It is optional, and must never be in the way.
func (d *doctor) compareHold(want *admissionv1.ValidatingWebhook, all []admissionv1.ValidatingWebhook) {
	i := slices.IndexFunc(all, func(have admissionv1.ValidatingWebhook) bool { return have.Name == want.Name })
	if i < 0 {
		d.warn(areaWebhook, reinstall, "The webhook %s is missing, so Approve and keep is not offered", want.Name)
		return
	}
	have := &all[i]
	sparesSecrets := slices.ContainsFunc(have.MatchConditions, func(c admissionv1.MatchCondition) bool { return reflect.DeepEqual(c, want.MatchConditions[1]) })
	switch {
	case ptr.Deref(have.FailurePolicy, admissionv1.Fail) != admissionv1.Ignore:
		d.fail(areaWebhook, "Set failurePolicy: Ignore.", "%s blocks updates of held objects while the server is down", have.Name)
	case matches(have.ObjectSelector, nil) || !matches(have.ObjectSelector, labels.Set{v1alpha1.LabelHeld: "true"}):
		d.fail(areaWebhook, reinstall, "%s does not select objects by the label %s", have.Name, v1alpha1.LabelHeld)
	case !sparesSecrets:
		d.fail(areaWebhook, reinstall, "%s may be sent Secrets", have.Name)
	case len(have.ClientConfig.CABundle) == 0:
		d.fail(areaWebhook, "The server fills it in as it starts: read its log, and keep a GitOps tool from resetting the field.", "%s has no caBundle, so nothing is held", have.Name)
	case !besideTheOthers(have, all, *want.ClientConfig.Service.Path):
		d.fail(areaWebhook, reinstall, "%s does not lead to the server's path %s, so nothing is held", have.Name, *want.ClientConfig.Service.Path)
	case uncovered(want.Rules, have.Rules) != "":
		d.warn(areaWebhook, reinstall, "%s is not asked about every kind, so a hold on another keeps nothing", have.Name)
	case ptr.Deref(have.TimeoutSeconds, 10) > *want.TimeoutSeconds:
		d.warn(areaWebhook, reinstall, "%s can delay an update of a held object by more than %d seconds", have.Name, *want.TimeoutSeconds)
	}
}

// besideTheOthers reports whether an entry differs only by its path from the others, whose answers are tried. A hold
// fails open, so no request would show that it leads nowhere.
func besideTheOthers(entry *admissionv1.ValidatingWebhook, all []admissionv1.ValidatingWebhook, wantPath string) bool {
	server, route := addressOf(entry.ClientConfig)
	return route == wantPath && !slices.ContainsFunc(all, func(other admissionv1.ValidatingWebhook) bool {
		theirs, _ := addressOf(other.ClientConfig)
		return theirs != server || !bytes.Equal(other.ClientConfig.CABundle, entry.ClientConfig.CABundle)
	})
}

func addressOf(c admissionv1.WebhookClientConfig) (server, route string) {
	if s := c.Service; s != nil {
		return fmt.Sprint(s.Namespace, "/", s.Name, ":", ptr.Deref(s.Port, 443)), ptr.Deref(s.Path, "")
	}
	server, route = path.Split(ptr.Deref(c.URL, ""))
	return server, "/" + route
}

func matches(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return !selects(selector) || err == nil && parsed.Matches(set)
}
