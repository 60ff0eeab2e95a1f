package slack

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/slack-go/slack"
)

// callError is a failed request to Slack. Its text is the same each time that the same thing goes
// wrong, so a retry does not rewrite the status, and it never holds a URL, which may be a credential.
type callError struct {
	method string
	// code is Slack's name for the error, if it gave one.
	code   string
	detail string
	// retryAfter is set if Slack asked for a pause.
	retryAfter time.Duration
	// outage marks a failure of Slack or of the network. The request may have taken effect all the same.
	outage bool
}

func (e *callError) Error() string { return e.method + " failed: " + e.detail }

// advice says what to do about the errors that an admin can mend.
var advice = map[string]string{
	"not_in_channel":    "invite the app to the channel",
	"channel_not_found": "check the channel's id in the ApprovalPolicy, and invite the app to the channel",
	"is_archived":       "name another channel in the ApprovalPolicy",
	"missing_scope":     "give the app the scopes in its manifest, and install it again",
	"invalid_auth":      "check the bot token",
	"token_revoked":     "install the app again, and replace the bot token",
	"account_inactive":  "install the app again, and replace the bot token",
}

var outageCodes = []string{"fatal_error", "internal_error", "service_unavailable", "request_timeout"}

// check turns a request's result into a *callError or nil. The library takes ok: false without an
// error code for success, so the caller says whether the answer was complete.
func check(method string, err error, complete bool) error {
	if err == nil && complete {
		return nil
	}
	e := &callError{method: method, detail: "Slack's answer was incomplete", outage: true}
	limited, isLimited := errors.AsType[*slack.RateLimitedError](err)
	status, isStatus := errors.AsType[slack.StatusCodeError](err)
	refusal, isRefusal := errors.AsType[slack.SlackErrorResponse](err)
	transport, isTransport := errors.AsType[*url.Error](err)
	switch {
	case isLimited || status.Code == http.StatusTooManyRequests || refusal.Err == "ratelimited":
		e.code, e.detail, e.outage, e.retryAfter = "ratelimited", "Slack's rate limit is reached", false, time.Second
		if isLimited {
			e.retryAfter = cmp.Or(limited.RetryAfter, e.retryAfter)
		}
	case isStatus:
		e.detail = fmt.Sprintf("Slack answered with HTTP %d", status.Code)
	case isRefusal:
		e.code, e.detail, e.outage = refusal.Err, "Slack answered "+refusal.Err, slices.Contains(outageCodes, refusal.Err)
		if what := advice[refusal.Err]; what != "" {
			e.detail += "; " + what
		}
	case isTransport && transport.Timeout():
		e.detail = "Slack did not answer in time"
	case isTransport:
		cause := transport.Err
		if op, ok := errors.AsType[*net.OpError](cause); ok {
			cause = op.Err // without the local port
		}
		e.detail = "Slack cannot be reached: " + cause.Error()
	}
	return e
}

func hasCode(err error, codes ...string) bool {
	failed, ok := errors.AsType[*callError](err)
	return ok && slices.Contains(codes, failed.code)
}
