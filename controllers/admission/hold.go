package admission

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"gomodules.xyz/jsonpatch/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/text/clip"
)

var keptUpdates = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "countersign_hold_kept_total", Help: "Updates by a GitOps tool in which a hold kept a patch's values.",
}, []string{"dry_run"})

// Holder answers for the holds. It never refuses: what it cannot judge passes as it is.
type Holder struct {
	// Cache needs target.IndexPatches. A replica is not ready before it is filled.
	Cache  client.Reader
	Grants approvals.Grants
	Clock  clock.PassiveClock
}

// Handle answers for one update.
func (h Holder) Handle(ctx context.Context, req admission.Request) (response admission.Response) {
	// The library would answer a panic with a refusal.
	defer func() {
		if cause := recover(); cause != nil {
			log.FromContext(ctx).Error(fmt.Errorf("%v", cause), "letting an update of a held object pass")
			response = admission.Allowed("")
		}
	}()
	response, err := h.preserve(ctx, req)
	if err != nil {
		log.FromContext(ctx).Error(err, "letting an update of a held object pass")
		return admission.Allowed("")
	}
	return response
}

func (h Holder) preserve(ctx context.Context, req admission.Request) (admission.Response, error) {
	response := admission.Allowed("")
	var options metav1.UpdateOptions
	if err := utiljson.Unmarshal(req.Options.Raw, &options); err != nil || !gitops.ByTool([]string{options.FieldManager}) {
		return response, err
	}
	asked, old, err := decode[unstructured.Unstructured](req)
	if err != nil || old == nil {
		return response, err
	}
	patches, err := target.Patches(ctx, h.Cache, gitops.RefOf(old))
	if err != nil {
		return response, err
	}
	update, now := hold.Update{Manager: options.FieldManager, Old: old, New: asked.DeepCopy()}, h.Clock.Now()
	lift := ""
	for _, p := range patches {
		if !update.Concerns(p, now) {
			continue
		}
		if err := h.verify(ctx, p); err != nil {
			log.FromContext(ctx).Error(err, "passing over a hold", "patch", p.Ref().String())
		} else if kept := update.Preserve(p, now); kept != nil {
			response.Warnings = append(response.Warnings, fmt.Sprintf("Countersign keeps %s for %s.", clip.Text(strings.Join(kept, ", "), 120), p.Ref()))
			lift = hold.HowToLift(p)
		}
	}
	if response.Warnings != nil {
		response.Warnings = append(response.Warnings, lift)
		keptUpdates.WithLabelValues(strconv.FormatBool(ptr.Deref(req.DryRun, false))).Inc()
	}
	response.Patches = replacements(asked.Object, update.New.Object)
	return response, nil
}

func (h Holder) verify(ctx context.Context, p v1alpha1.Patch) error {
	grant, err := h.Grants.Verify(ctx, p)
	switch order := p.GetStatus().Hold.Order; {
	case err != nil:
		return err
	case order != nil && (order.Action == v1alpha1.ActionKeep || order.Action == v1alpha1.ActionRevert):
		return h.Grants.VerifyOrder(ctx, p, order)
	case !standing.Kept(grant):
		return errors.New("nobody chose to keep the change")
	}
	return nil
}

// replacements swaps whole top-level members. A computed diff would take large integers through floats.
func replacements(from, to map[string]any) (operations []jsonpatch.Operation) {
	for member, value := range to {
		if !reflect.DeepEqual(from[member], value) {
			operations = append(operations, jsonpatch.NewOperation("add", fieldpath.Join(member), value))
		}
	}
	for member := range from {
		if _, stays := to[member]; !stays {
			operations = append(operations, jsonpatch.NewOperation("remove", fieldpath.Join(member), nil))
		}
	}
	return operations
}
