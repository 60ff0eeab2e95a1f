package hub

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/standing"
)

// uid fits what API servers make, and a branch's name.
var uid = regexp.MustCompile(`^[0-9a-f-]{1,64}$`)

func (l *Line) vet(object any) error { return vet(object, l.Cluster, l.member.hub.keys.Load().Seal) }

// vet takes out of a member's object all that the hub must not take on trust. Doing it twice changes nothing more.
func vet(object any, cluster string, key []byte) error {
	stored, ok := object.(client.Object)
	if !ok {
		return nil
	}
	stored.SetManagedFields(nil)
	// Names and UIDs go into addresses, buttons and branches.
	namespace := stored.GetNamespace()
	if len(validation.IsDNS1123Subdomain(stored.GetName())) > 0 || namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 || !uid.MatchString(string(stored.GetUID())) {
		return errors.New("it serves an object whose name or UID no API server would take")
	}
	if p, ok := object.(*v1alpha1.Proposal); ok {
		// A notification names a message to edit and a branch to overwrite, which could be another member's.
		p.Status.Notifications = slices.DeleteFunc(p.Status.Notifications, func(n v1alpha1.Notification) bool {
			return !hmac.Equal([]byte(n.Seal), []byte(seal(key, cluster, p, n)))
		})
		checkDigest(p, cluster)
	}
	return nil
}

// checkDigest leaves a digest to decide by only where it names the preview that the hub shows.
func checkDigest(p *v1alpha1.Proposal, cluster string) {
	if standing.Independent(p) {
		// Nothing is decided by this one, and no digest that decides lacks a colon.
		p.Status.Digest = strings.ReplaceAll(p.Status.Digest, ":", "")
		return
	} else if p.Status.Phase.Final() || p.Status.Digest == "" {
		return
	}
	if shown, err := approvals.Digest(cluster, p, p.Status.PreviewCount, p.Status.Preview); err != nil || shown != p.Status.Digest || !previewsItsSpec(p) {
		const why = "The hub cannot confirm that this preview is what the cluster would apply, so it takes no decision on it. If the cluster runs a newer release, upgrade the hub."
		approvals.Void(p, why)
		approvals.SetPhase(p, v1alpha1.PhasePending, string(headline.PreviewFailing), why)
	}
}

// previewsItsSpec is what lets a digest, which has the spec, stand for the verbs and targets that are shown too.
func previewsItsSpec(p *v1alpha1.Proposal) bool {
	declared, err := approvals.Declared(&p.Spec)
	return err == nil && slices.EqualFunc(declared, p.Status.Preview, func(asked approvals.Change, shown v1alpha1.ChangePreview) bool {
		return asked.Verb == shown.Verb && asked.Target == shown.Target
	})
}

// seal ties a notification to one Proposal of one cluster. An error's text decides nothing, and may not be stored byte for byte.
func seal(key []byte, cluster string, p *v1alpha1.Proposal, n v1alpha1.Notification) string {
	n.Seal, n.Error = "", ""
	mac := hmac.New(sha256.New, key)
	// Strings and numbers always encode.
	_ = json.NewEncoder(mac).Encode(struct {
		Cluster  string
		Proposal v1alpha1.ProposalRef
		Note     v1alpha1.Notification
	}{cluster, p.Ref(), n})
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
