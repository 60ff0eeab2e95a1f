package fleet

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/keys"
)

const purposeMessage = "countersign.dev/fleet-message/v1"

const (
	// Lifetime is how long a message can be taken.
	Lifetime = time.Minute
	// skew is how far the hub's clock may be ahead of a member's.
	skew = time.Minute
	// Retention is how long a member keeps an Envelope, and so its name taken. It outlasts any message that was admitted.
	Retention = Lifetime + 2*skew
)

// Message is what the hub signs. It holds at most one of its last four fields.
type Message struct {
	ID      string    `json:"id"`
	Cluster string    `json:"cluster"`
	Expires time.Time `json:"expires"`

	Decision *approvals.Request `json:"decision,omitempty"`
	Notes    *Notes             `json:"notes,omitempty"`
	Hint     *Hint              `json:"hint,omitempty"`
	// NextKey takes the place of the key that signed this.
	NextKey ed25519.PublicKey `json:"nextKey,omitempty"`
}

// Notes are the notifier's share of a Proposal's status, for one version of it.
type Notes struct {
	Proposal        v1alpha1.ProposalRef    `json:"proposal"`
	ResourceVersion string                  `json:"resourceVersion"`
	Notifications   []v1alpha1.Notification `json:"notifications,omitempty"`
	Conditions      []metav1.Condition      `json:"conditions,omitempty"`
}

// Hint says that GitHub has news of the pull request of a Proposal or of a patch.
type Hint struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Value     string `json:"value"`
}

// Seal gives a message its id and expiry, and signs it for one member.
func Seal(m Message, cluster string, key ed25519.PrivateKey, now time.Time) (*v1alpha1.Envelope, error) {
	m.ID, m.Cluster, m.Expires = strings.ToLower(rand.Text()), cluster, now.Add(Lifetime).UTC()
	text, err := json.Marshal(m)
	if err != nil {
		return nil, fmt.Errorf("encoding the message for cluster %s: %w", cluster, err)
	}
	return &v1alpha1.Envelope{
		ObjectMeta: metav1.ObjectMeta{Name: m.ID},
		Spec:       v1alpha1.EnvelopeSpec{Message: string(text), Signature: keys.Sign(key, purposeMessage, text)},
	}, nil
}

// Open returns the message if the pinned key has signed it for this cluster, under the Envelope's name, and its time is now.
func Open(envelope *v1alpha1.Envelope, cluster string, pinned keys.Public, now time.Time) (m Message, err error) {
	if len(pinned) == 0 {
		return Message{}, errors.New("this cluster has pinned no hub's key; run countersign fleet join")
	}
	if pinned.Verify(purposeMessage, []byte(envelope.Spec.Message), envelope.Spec.Signature) != nil {
		return Message{}, errors.New("the message is not signed by the hub's key that this cluster has pinned")
	}
	decoder := json.NewDecoder(strings.NewReader(envelope.Spec.Message))
	// A term that this release does not know must not be dropped from a decision.
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&m); {
	case err != nil:
		return Message{}, fmt.Errorf("this cluster cannot read the message, so upgrade it: %w", err)
	case m.Cluster != cluster:
		return Message{}, fmt.Errorf("the message is for cluster %q, and this is %q", m.Cluster, cluster)
	case m.ID != envelope.Name:
		return Message{}, errors.New("the Envelope must be named by its message's id, which is good for one use")
	case !now.Before(m.Expires):
		return Message{}, errors.New("the message has expired; if it is new, compare the hub's clock with this cluster's")
	case m.Expires.Sub(now) > Lifetime+skew:
		return Message{}, errors.New("the message expires too late; compare the hub's clock with this cluster's")
	}
	return m, nil
}
