package admission

import (
	"context"
	"encoding/json"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/seats"
	"github.com/countersign/countersign/internal/target"
)

// Webhook answers the API server. The webhook configuration exempts the controller's own requests,
// so every request here is someone else's.
type Webhook struct {
	Audit *audit.Log
	Keys  *keys.Ring
	// Backlog, if set, holds back new changes while the audit log is too far from being exported.
	Backlog Backlog
	// MaxOpen is how many open Proposals one proposer may have. 0 is unlimited.
	MaxOpen int
	// Envelopes is nil unless this is a member of a fleet.
	Envelopes Envelopes

	cache   client.Reader
	seats   *seats.Seats
	schemas *target.Schemas
}

// Setup serves the paths that config/webhook names.
func (w *Webhook) Setup(ctx context.Context, mgr ctrl.Manager) (err error) {
	w.cache = mgr.GetCache()
	root, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	w.schemas = target.NewSchemas(root.RESTClient())
	server := mgr.GetWebhookServer()
	server.Register("/stamp", &admission.Webhook{Handler: admission.HandlerFunc(w.stamp)})
	server.Register("/validate", &admission.Webhook{Handler: admission.HandlerFunc(w.validate)})
	server.Register("/witness", &admission.Webhook{Handler: admission.HandlerFunc(w.witness)})
	server.Register("/hold", &admission.Webhook{Handler: Holder{Cache: w.cache, Grants: approvals.Grants{Keys: w.Keys}, Clock: clock.RealClock{}}})
	w.seats, err = seats.New(ctx, mgr.GetCache(), "admission", w.MaxOpen)
	return err
}

// loose is an object whose spec has not met the schema yet, or must be compared as it was written.
type loose struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     map[string]any    `json:"spec"`
}

// decode returns the request's object and, for an update, the stored one.
func decode[T any](req admission.Request) (object, old *T, err error) {
	object = new(T)
	if err := utiljson.Unmarshal(req.Object.Raw, object); err != nil {
		return nil, nil, fmt.Errorf("the %s is malformed: %w", req.Kind.Kind, err)
	}
	if req.Operation == admissionv1.Update {
		old = new(T)
		err = utiljson.Unmarshal(req.OldObject.Raw, old)
	}
	return object, old, err
}

func requester(req admission.Request) v1alpha1.Proposer {
	user := req.UserInfo
	proposer := v1alpha1.Proposer{Username: user.Username, UID: user.UID, Groups: user.Groups}
	if len(user.Extra) > 0 {
		proposer.Extra = map[string][]string{}
	}
	for key, values := range user.Extra {
		proposer.Extra[key] = values
	}
	return proposer
}

func author(req admission.Request) (string, error) {
	encoded, err := json.Marshal(requester(req))
	return string(encoded), err
}
