package slack

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/slack-go/slack"
)

const (
	// InteractionsPath is the path of the app's request URL.
	InteractionsPath = "/slack/interactions"

	// maxBody leaves room for a click, which carries its whole card, form-encoded.
	maxBody = 1 << 20
)

// ServeHTTP acknowledges a signed interaction. Nothing in a request is parsed before its signature has been checked.
func (in *Interactions) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "Slack sends interactions by POST.", http.StatusMethodNotAllowed)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "The request is larger than 1 MiB.", http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, "The request broke off.", http.StatusBadRequest)
		return
	}
	secret, err := in.SigningSecret.Read()
	if err != nil {
		in.Log.Error(err, "Cannot read the Slack signing secret")
		http.Error(w, "The server cannot check signatures.", http.StatusServiceUnavailable)
		return
	}
	if verify(r.Header, body, secret) != nil {
		clicks.WithLabelValues(string(resultUnsigned)).Inc()
		http.Error(w, "The signature is missing, wrong, or more than five minutes from the server's time.", http.StatusUnauthorized)
		return
	}
	form, err := url.ParseQuery(string(body))
	if err == nil && form.Has("ssl_check") { // Slack's test of the certificate
		return
	}
	var payload slack.InteractionCallback
	if err != nil || json.Unmarshal([]byte(form.Get("payload")), &payload) != nil {
		http.Error(w, "The form field payload does not hold an interaction.", http.StatusBadRequest)
		return
	}
	in.accept(r.Context(), &payload)
}

func verify(header http.Header, body []byte, secret string) error {
	verifier, err := slack.NewSecretsVerifier(header, secret)
	if err != nil {
		return err
	}
	if _, err := verifier.Write(body); err != nil {
		return err
	}
	return verifier.Ensure()
}
