package patch

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/target"
)

// resolve refuses what no approval could mend. It reads nothing about the target itself.
func (p *pass) resolve(context.Context) (err error) {
	ref, own := p.object.Target(), p.object.Ref()
	if ref.GroupVersionKind().Group == v1alpha1.GroupVersion.Group && ref.Kind == own.Kind && ref.Name == own.Name {
		return because(v1alpha1.ReasonSelfTargetNotAllowed, "A patch cannot be its own target.")
	}
	p.mapping, err = p.targets().Resolve(ref)
	if errors.Is(err, target.ErrUnknownKind) {
		if grant := p.status.Grant; grant != nil && grant.Generation == p.object.GetGeneration() {
			// The kind was there at the approval. Its CRD was removed, and the target with it.
			return nil
		}
		p.follow()
	}
	if errors.Is(err, target.ErrUnsupported) {
		return because(v1alpha1.ReasonUnsupportedTarget, "%s cannot be patched: %v.", ref, err)
	}
	return err
}

func (p *pass) requeueInterval() time.Duration { return p.spec.RequeueInterval.Or(5 * time.Minute) }

func (p *pass) follow() {
	p.following = true
	interest := target.Content
	if p.verifying() {
		interest = target.Status
	}
	if poll := p.watcher.Follow(p.object.Ref().Key(), p.object.Target(), p.mapping, interest, p.requeueInterval()); poll > 0 {
		p.wakeAt(p.Clock.Now().Add(poll))
	}
}

// read fills in p.live, once a pass.
func (p *pass) read(ctx context.Context) (err error) {
	if p.following {
		return nil
	}
	if p.follow(); p.mapping == nil {
		return nil
	}
	switch p.live, err = p.targets().Read(ctx, p.object.Target()); {
	case apierrors.IsNotFound(err):
		return nil
	case apierrors.IsForbidden(err):
		return p.denied("get", "")
	}
	return err
}

// content returns the target's content, or nil.
func (p *pass) content() map[string]any {
	if p.live == nil {
		return nil
	}
	return p.live.Object
}

func (p *pass) denied(verb, subresource string) *verdict {
	resource := p.mapping.Resource.Resource
	if subresource != "" {
		resource += "/" + subresource
	}
	return because(v1alpha1.ReasonTargetAccessDenied, "Countersign may not %s %s. Add the rule {apiGroups: [%q], resources: [%s], verbs: [%s]} to a ClusterRole labelled %s=true.",
		verb, p.object.Target(), p.mapping.Resource.Group, resource, verb, v1alpha1.LabelAggregate)
}
