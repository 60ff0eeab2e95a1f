package links

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/countersign/countersign/api/v1alpha1"
)

var (
	// ErrNotLinked means that an account or a session has no identity, or none any longer. Signing in again helps.
	ErrNotLinked = errors.New("not linked to a sign-in")
	// ErrRevoked means that the provider no longer accepts a refresh token.
	ErrRevoked = errors.New("the identity provider has ended this sign-in")
)

// Account is a person's account in Slack or on GitHub.
type Account struct {
	// Channel is Slack or GitHub.
	Channel v1alpha1.Channel `json:"channel"`
	// Realm is the Slack team id or the GitHub host.
	Realm string `json:"realm"`
	// ID is the account's stable id within the realm.
	ID string `json:"id"`
	// Name is for display only: people can change it, and others can then take it.
	Name string `json:"name,omitempty"`
}

// Is reports whether both are the same account.
func (a Account) Is(other Account) bool {
	return a.Channel == other.Channel && a.Realm == other.Realm && a.ID == other.ID
}

// Key is an opaque name for the account, safe in object names and forms.
func (a Account) Key() string { return hash(string(a.Channel), a.Realm, a.ID) }

// String describes the account to a person.
func (a Account) String() string {
	if a.Name == "" {
		return fmt.Sprintf("%s account %s in %s", a.Channel, a.ID, a.Realm)
	}
	return fmt.Sprintf("%s account %s (%s in %s)", a.Channel, a.Name, a.ID, a.Realm)
}

// Prover has a channel's own sign-in say which account is at the browser.
type Prover interface {
	// ProofURL is where the browser signs in to show that it has the account. The verifier is for PKCE.
	ProofURL(account Account, state, nonce, verifier, redirectURL string) string
	// Account redeems the code that the browser brought back.
	Account(ctx context.Context, code, nonce, verifier, redirectURL string) (Account, error)
}

// Login is what the OIDC provider said about a person.
type Login struct {
	Identity v1alpha1.Identity
	// RefreshToken is empty if the provider issued none.
	RefreshToken string
}

// Refresher asks the OIDC provider about a person again.
type Refresher interface {
	// Refresh fails with ErrRevoked, an *approvals.Refusal or a passing error. Once the provider has
	// rotated the refresh token, the new one is returned even beside an error, as the old one is spent.
	Refresh(ctx context.Context, last Login) (Login, error)
}

func hash(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:20])
}
