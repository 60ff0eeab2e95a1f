package slack

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/secretfile"
	standin "github.com/countersign/countersign/test/standins/slack"
)

func TestSignIn(t *testing.T) {
	server := standin.New(standin.Config{})
	defer server.Close()
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte(standin.ClientSecret), 0o600); err != nil {
		t.Fatal(err)
	}
	var prover links.Prover = NewSignIn(NewClient(server.URL, ""), standin.ClientID, secretfile.File(secret))
	const back = "https://countersign.example/auth/slack/callback"
	verifier := oauth2.GenerateVerifier()
	want := links.Account{Channel: v1alpha1.ChannelSlack, Realm: standin.TeamID, ID: "U0APPROVER1", Name: "approver1"}
	signIn := func(user string) (code string) {
		response, err := newHTTPClient().PostForm(prover.ProofURL(want, "state", "nonce", verifier, back), url.Values{"user": {user}})
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		location, err := response.Location()
		if err != nil || response.StatusCode != http.StatusSeeOther || location.Query().Get("state") != "state" {
			t.Fatalf("signing in gave %s to %v: %v", response.Status, location, err)
		}
		return location.Query().Get("code")
	}

	used := signIn("approver1")
	if got, err := prover.Account(t.Context(), used, "nonce", verifier, back); got != want || err != nil {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	for name, test := range map[string]struct{ code, nonce, want string }{
		"a used code":   {used, "nonce", "invalid_code"},
		"another nonce": {signIn("approver1"), "other", "another sign-in"},
	} {
		if _, err := prover.Account(t.Context(), test.code, test.nonce, verifier, back); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}
