package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v60/github"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/secretfile"
)

const (
	// WebhookPath is where GitHub delivers events.
	WebhookPath = "/github/webhook"

	// maxDelivery is far above any event about a pull request, and far below the 25 MB that a push can reach.
	maxDelivery = 2 << 20
)

// Webhook has a pull request read at once instead of at the next poll. It takes nothing else from an
// event, whose signature never expires. Any replica can serve it: the hint reaches the leader as an annotation.
type Webhook struct {
	SecretFile secretfile.File
	// Client should read from a cache.
	Client client.Client
	// Members are those of a hub, which hears of their pull requests too. It may be nil.
	Members Members
}

// Members lists the clusters of a fleet that can be reached.
type Members interface {
	Clusters() []Cluster
}

type event struct {
	Repository struct {
		Name string `json:"full_name"`
	} `json:"repository"`
	PullRequest struct{ Number int }  `json:"pull_request"`
	Issue       struct{ Number int }  `json:"issue"`
	Comment     struct{ Body string } `json:"comment"`
	Action      string                `json:"action"`
}

func (h *Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, err := h.receive(w, r)
	switch {
	case status >= http.StatusInternalServerError:
		log.FromContext(r.Context()).Error(err, "Could not act on a GitHub delivery; polling will pick the event up")
		http.Error(w, "Countersign could not act on this delivery; its log says why.", status)
	case err != nil:
		http.Error(w, err.Error(), status)
	default:
		w.WriteHeader(status)
	}
}

func (h *Webhook) receive(w http.ResponseWriter, r *http.Request) (status int, err error) {
	if r.Method != http.MethodPost {
		return http.StatusMethodNotAllowed, errors.New("want POST")
	}
	secret, err := h.SecretFile.Read()
	if err != nil {
		return http.StatusInternalServerError, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxDelivery))
	if err != nil {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("want a whole delivery of at most %d bytes", maxDelivery)
	}
	// go-github alone would also accept SHA-1.
	if signature := r.Header.Get(gh.SHA256SignatureHeader); !strings.HasPrefix(signature, "sha256=") || gh.ValidateSignature(signature, body, []byte(secret)) != nil {
		return http.StatusUnauthorized, errors.New("the X-Hub-Signature-256 header does not match; check the webhook's secret")
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") { // A repository webhook's default.
		form, _ := url.ParseQuery(string(body))
		body = []byte(form.Get("payload"))
	}
	var e event
	if err := json.Unmarshal(body, &e); err != nil {
		return http.StatusBadRequest, fmt.Errorf("the payload is not an event: %w", err)
	}
	number := cmp.Or(e.PullRequest.Number, e.Issue.Number)
	if number == 0 || e.Action == "created" && strings.HasPrefix(e.Comment.Body, markerStart) {
		return http.StatusAccepted, nil
	}
	n := news{repository: e.Repository.Name, number: number, closed: e.Action == "closed", value: hash(string(body))}
	if h.Members != nil {
		h.tellMembers(r.Context(), n)
	}
	err = n.tell(r.Context(), Cluster{Cache: h.Client, Hint: func(ctx context.Context, object client.Object, value string) error {
		return forge.Hint(ctx, h.Client, object, value)
	}})
	if err != nil {
		return http.StatusServiceUnavailable, err
	}
	return http.StatusAccepted, nil
}

// tellMembers waits for none of them, so that a slow one holds up no delivery. Polling makes up for what is lost.
func (h *Webhook) tellMembers(ctx context.Context, n news) {
	ctx = context.WithoutCancel(ctx)
	for _, member := range h.Members.Clusters() {
		go func() {
			if err := n.tell(ctx, member); err != nil {
				log.FromContext(ctx).Error(err, "Could not pass a GitHub delivery on; polling will pick the event up")
			}
		}()
	}
}
