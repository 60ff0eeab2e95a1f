package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/slack"
)

// call is the union of the control API's request bodies.
type call struct {
	User        string            `json:"user"`
	Cluster     string            `json:"cluster"`
	Proposal    string            `json:"proposal"`
	Button      string            `json:"button"`
	Reason      string            `json:"reason"`
	Changes     []int             `json:"changes"`
	RevertAfter string            `json:"revertAfter"`
	Name        string            `json:"name"`
	Files       map[string]string `json:"files"`
	Repository  string            `json:"repository"`
	Number      int               `json:"number"`
	State       string            `json:"state"`
	Service     string            `json:"service"`
	Mode        string            `json:"mode"`
	Match       string            `json:"match"`
}

type answer map[string]string

func (s *Sandbox) controlAPI() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /slack/click", handle(func(ctx context.Context, c call) (answer, error) {
		reply, err := s.Click(ctx, slack.Click{User: c.User, Cluster: c.Cluster, Proposal: c.Proposal, Action: c.Button, Reason: c.Reason})
		return answer{"reply": reply}, err
	}))
	mux.Handle("POST /page/choose", handle(func(ctx context.Context, c call) (answer, error) {
		reply, err := s.Choose(ctx, Choice{User: c.User, Cluster: c.Cluster, Proposal: c.Proposal, Button: c.Button, Changes: c.Changes, Reason: c.Reason, RevertAfter: c.RevertAfter})
		return answer{"reply": reply}, err
	}))
	mux.Handle("GET /slack/messages", handle(func(context.Context, call) ([]message, error) { return s.messages(), nil }))
	mux.Handle("POST /github/repos", handle(func(_ context.Context, c call) (answer, error) {
		cloneURL, sha, err := s.GitHub.Commit(c.Name, c.Files)
		return answer{"cloneURL": cloneURL, "sha": sha}, err
	}))
	mux.Handle("GET /github/pulls", handle(func(context.Context, call) ([]github.Pull, error) {
		pulls, err := s.GitHub.Pulls()
		return append([]github.Pull{}, pulls...), err
	}))
	mux.Handle("POST /github/review", handle(func(ctx context.Context, c call) (answer, error) {
		state, known := map[string]string{"approve": github.Approved, "request_changes": github.ChangesRequested}[c.State]
		if !known {
			return nil, fmt.Errorf("state must be approve or request_changes, not %q", c.State)
		}
		among := s.installations()
		if c.Cluster != "" {
			in, err := s.find(c.Cluster)
			if err != nil {
				return nil, err
			}
			among = []*Installation{in}
		}
		return answer{}, s.review(ctx, among, c.User, c.Repository, c.Number, state, c.Reason)
	}))
	mux.Handle("POST /github/merge", handle(func(_ context.Context, c call) (answer, error) {
		sha, err := s.GitHub.Merge(c.Repository, c.Number, github.Squash)
		return answer{"sha": sha}, err
	}))
	switches := &faults{sandbox: s}
	mux.Handle("POST /faults", handle(func(_ context.Context, c call) (answer, error) {
		return answer{}, switches.set(c.Service, c.Cluster, c.Mode, c.Match)
	}))
	mux.Handle("POST /server/restart", handle(func(ctx context.Context, c call) (answer, error) {
		in, err := s.find(c.Cluster)
		if err != nil {
			return nil, err
		}
		return answer{}, in.Restart(ctx)
	}))
	return mux
}

// message is one of Slack's, with the cluster if it is a card.
type message struct {
	slack.Message
	Cluster string `json:"cluster,omitempty"`
}

func (s *Sandbox) messages() []message {
	all := []message{}
	for _, m := range s.Slack.Messages() {
		shown := message{Message: m}
		if cluster, proposal := m.Subject(); proposal != "" {
			shown.Cluster = cmp.Or(cluster, s.Name)
		}
		all = append(all, shown)
	}
	return all
}

func handle[T any](do func(context.Context, call) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fail := func(status int, err error) {
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(answer{"error": err.Error()})
		}
		var c call
		if err := json.NewDecoder(r.Body).Decode(&c); err != nil && !errors.Is(err, io.EOF) {
			fail(http.StatusBadRequest, err)
			return
		}
		result, err := do(r.Context(), c)
		if err != nil {
			fail(http.StatusUnprocessableEntity, err)
			return
		}
		_ = json.NewEncoder(w).Encode(result)
	}
}
