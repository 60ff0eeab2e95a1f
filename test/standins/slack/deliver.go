package slack

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// SignedRequest returns the request with which Slack would deliver a payload at a given time.
func SignedRequest(ctx context.Context, to, secret string, at time.Time, payload map[string]any) (*http.Request, error) {
	encoded, err := json.Marshal(payload)
	if err != nil {
		return nil, err
	}
	body := url.Values{"payload": {string(encoded)}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	timestamp := strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "v0:%s:%s", timestamp, body)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("X-Slack-Request-Timestamp", timestamp)
	request.Header.Set("X-Slack-Signature", fmt.Sprintf("v0=%x", mac.Sum(nil)))
	return request, nil
}

// Deliver sends a payload to the app and waits for the acknowledgement alone. Open Socket Mode
// connections take turns; without any, the payload goes to the request URL.
func (s *Server) Deliver(ctx context.Context, payload map[string]any) error {
	s.mu.Lock()
	to := s.interactionsURL
	var connection *socket
	if len(s.sockets) > 0 {
		s.socketTurn++
		connection = s.sockets[s.socketTurn%len(s.sockets)]
	}
	s.mu.Unlock()

	start := time.Now()
	var err error
	if connection != nil {
		err = s.deliverOver(ctx, connection, payload)
	} else {
		err = post(ctx, to, payload)
	}
	if took := time.Since(start); took > s.config.Deadline {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.violate("operation_timeout", fmt.Sprintf("the acknowledgement took %s", took))
	}
	return err
}

func post(ctx context.Context, to string, payload object) error {
	request, err := SignedRequest(ctx, to, SigningSecret, time.Now(), payload)
	if err != nil {
		return err
	}
	request.Close = true // a kept connection would not survive a restart of the app
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("delivering the interaction: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the app answered the interaction with %s", response.Status)
	}
	return nil
}
