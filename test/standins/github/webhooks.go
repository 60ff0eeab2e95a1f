package github

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"time"
)

// SetWebhook sends signed events to the URL from now on. An empty URL turns them off, which is how the stand-in starts.
func (s *Server) SetWebhook(url string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.webhookURL = url
}

// Signature returns the X-Hub-Signature-256 header for a body.
func (s *Server) Signature(body []byte) string {
	mac := hmac.New(sha256.New, []byte(s.WebhookSecret))
	mac.Write(body)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}

func (s *Server) deliverReview(action string, pull *Pull, review Review) {
	review.State = strings.ToLower(review.State)
	s.deliver("pull_request_review", action, pull, object{"review": review})
}

// deliver sends an event once, in the background. Like GitHub, it does not try again.
func (s *Server) deliver(event, action string, pull *Pull, more object) {
	if s.webhookURL == "" {
		return
	}
	payload := object{"action": action, "repository": s.repositoryJSON(pull.Repository), "installation": object{"id": InstallationID}}
	if event == "issue_comment" {
		payload["issue"] = object{"number": pull.Number, "body": pull.Body, "pull_request": object{"html_url": pull.URL}}
	} else {
		payload["pull_request"] = s.pullJSON(pull, event == "pull_request")
	}
	maps.Copy(payload, more)
	body, _ := json.Marshal(payload)
	request, err := http.NewRequest(http.MethodPost, s.webhookURL, bytes.NewReader(body))
	if err != nil {
		return
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-GitHub-Event", event)
	request.Header.Set("X-GitHub-Delivery", rand.Text())
	request.Header.Set("X-Hub-Signature-256", s.Signature(body))
	s.deliveries.Go(func() {
		if response, err := (&http.Client{Timeout: 10 * time.Second}).Do(request); err == nil {
			response.Body.Close()
		}
	})
}
