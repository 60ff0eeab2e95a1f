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
	"slices"
	"strconv"
	"strings"

	gh "github.com/google/go-github/v60/github"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/secretfile"
	"github.com/countersign/countersign/internal/target"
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
	err = h.hint(r.Context(), e.Repository.Name, strconv.Itoa(number), hash(string(body)))
	if e.Action == "closed" {
		err = errors.Join(err, h.hintPatch(r.Context(), e.Repository.Name, number, hash(string(body))))
	}
	if err != nil {
		return http.StatusServiceUnavailable, err
	}
	return http.StatusAccepted, nil
}

func (h *Webhook) hint(ctx context.Context, repository, number, value string) error {
	var proposals v1alpha1.ProposalList
	if err := h.Client.List(ctx, &proposals, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing Proposals: %w", err)
	}
	shows := func(n v1alpha1.Notification) bool {
		return n.Channel == v1alpha1.ChannelGitHub && n.ID == number && strings.EqualFold(n.Destination, repository)
	}
	at := slices.IndexFunc(proposals.Items, func(p v1alpha1.Proposal) bool { return slices.ContainsFunc(p.Status.Notifications, shows) })
	if at < 0 {
		return nil
	}
	return h.annotate(ctx, &proposals.Items[at], value)
}

// hintPatch is for the pull request of a remedy, or of a rule's removal.
func (h *Webhook) hintPatch(ctx context.Context, repository string, number int, value string) error {
	patches, err := target.AllPatches(ctx, h.Client, client.UnsafeDisableDeepCopy)
	if err != nil {
		return err
	}
	same := func(pull *v1alpha1.PullRequest) bool {
		return pull != nil && pull.Number == number && strings.EqualFold(pull.Repository, repository)
	}
	for _, p := range patches {
		state := p.GetStatus().GitOps
		if state != nil && (state.Remedy != nil && same(state.Remedy.PullRequest) ||
			slices.ContainsFunc(state.Rules, func(rule v1alpha1.IgnoreRule) bool { return same(rule.Removal) })) {
			return h.annotate(ctx, p, value)
		}
	}
	return nil
}

func (h *Webhook) annotate(ctx context.Context, cached client.Object, value string) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationGitHubHint, value))
	if err := h.Client.Patch(ctx, cached.DeepCopyObject().(client.Object), patch); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("annotating %s: %w", client.ObjectKeyFromObject(cached), err)
	}
	return nil
}
