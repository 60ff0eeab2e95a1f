package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

var approver = v1alpha1.Identity{Issuer: "https://id.example.com", Subject: "1", Username: "approver"}

// play does one step to the product, and lets it come to rest.
func (r *run) play(s step, before *model) error {
	r.wire.fuse = 0
	if err := r.act(s, before); err != nil {
		return err
	}
	r.wire.fuse = s.kill
	return r.settle()
}

func (r *run) act(s step, before *model) error {
	switch s.do {
	case shelve:
		return errors.Join(r.annotate(r.target(nil), v1alpha1.AnnotationPauseUntil, "2999-01-01"), r.approve(s, before))
	case approve:
		if err := r.approve(s, before); err != nil || !before.paused() {
			return err
		}
		return errors.Join(r.settle(), r.annotate(r.target(nil), v1alpha1.AnnotationPauseUntil, ""))
	case undo, reapply, dropPatch:
		return r.order(s)
	case expire:
		r.clock.Step(24 * time.Hour)
		return nil
	case refuse:
		return r.annotate(r.target(nil), frozen, "true")
	case allow:
		return r.annotate(r.target(nil), frozen, "")
	case restart:
		return r.start()
	}
	edited, body := before.clone(), map[string]any{}
	edited.edit(s.do, s.sets[0])
	if one := s.sets[0]; one.list == "" {
		store(body, one.path(), typed(one.text))
	} else {
		edited.spell(body, one.list)
	}
	return r.merge(r.target(nil), body)
}

func encode(value any) []byte {
	// Maps, lists and scalars always encode.
	text, _ := json.Marshal(value)
	return text
}

func (r *run) merge(object client.Object, body map[string]any) error {
	return r.people.Patch(r.ctx, object, client.RawPatch(types.MergePatchType, encode(body)), client.FieldOwner("person"))
}

func (r *run) annotate(object client.Object, key, value string) error {
	body, annotation := map[string]any{}, any(value)
	if value == "" {
		annotation = nil
	}
	store(body, "/metadata/annotations/"+escape.Replace(key), annotation)
	return r.merge(object, body)
}

func (r *run) approve(s step, before *model) error {
	p := &v1alpha1.Proposal{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: s.patch}, Spec: v1alpha1.ProposalSpec{
		Title: s.patch, Proposer: v1alpha1.Proposer{Username: "agent", Groups: []string{"system:masters"}},
		SubmittedAt: new(metav1.NewMicroTime(r.clock.Now())),
		Patches:     []v1alpha1.ProposedPatch{{Namespace: r.namespace, PatchSpec: s.spec(before.object)}},
	}}
	if err := errors.Join(r.people.Create(r.ctx, p), r.drain(), r.cache.Get(r.ctx, client.ObjectKeyFromObject(p), p)); err != nil {
		return err
	}
	if p.Status.Phase != v1alpha1.PhaseAwaitingApproval {
		return fmt.Errorf("the Proposal is %s: %v", p.Status.Phase, p.Status.Conditions)
	}
	request := approvals.Request{
		Who: approver, Channel: v1alpha1.ChannelWeb, Action: v1alpha1.ActionApply, Verdict: v1alpha1.VerdictApprove, Proposal: new(p.Ref()), Digest: p.Status.Digest,
	}
	if s.glass {
		request.BreakGlass, request.Reason, request.RevertAfter = true, "An incident", s.duration()
	}
	_, err := r.gate.Decide(r.ctx, request)
	return err
}

func (r *run) order(s step) error {
	p, err := r.patch(s.patch)
	switch {
	case err != nil:
		return err
	case s.do == reapply:
		return r.annotate(p, v1alpha1.AnnotationApplyPatch, "true")
	case s.do == dropPatch:
		return r.people.Delete(r.ctx, p)
	}
	_, err = r.gate.Decide(r.ctx, approvals.Request{
		Who: approver, Channel: v1alpha1.ChannelWeb, Action: v1alpha1.ActionRevert, Verdict: v1alpha1.VerdictApprove,
		Patch: new(p.Ref()), Digest: approvals.ActionDigest(p, v1alpha1.ActionRevert),
	})
	return err
}

func (r *run) patch(name string) (*v1alpha1.ObjectPatch, error) {
	patches, err := r.cache.all(r.ctx, &v1alpha1.ObjectPatch{})
	for _, item := range patches {
		if p := item.(*v1alpha1.ObjectPatch); storyName(p) == name {
			return p.DeepCopy(), nil
		}
	}
	return nil, errors.Join(err, fmt.Errorf("there is no patch %s", name))
}

func (c change) duration() v1alpha1.Duration { return v1alpha1.Duration(fmt.Sprint(24*c.days, "h")) }

// spec writes the change as its proposer would, who has the object in front of them.
func (c change) spec(o object) v1alpha1.PatchSpec {
	spec := v1alpha1.PatchSpec{TargetRef: v1alpha1.TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}}
	merge := map[string]any{}
	after, _ := o.with(c, "")
	after.spell(merge, c.whole)
	for _, s := range c.sets {
		if s.list == "" {
			store(merge, s.path(), typed(s.text))
		} else if !slices.Contains(spelledWith(c.whole), s.list) {
			spec.JSONPatch = append(spec.JSONPatch, s.operation())
		}
	}
	if len(merge) > 0 {
		spec.Patch = &runtime.RawExtension{Raw: encode(merge)}
	}
	if c.days > 0 && !c.glass {
		spec.RevertAfter = c.duration()
	}
	if c.repairs != 0 {
		spec.Drift = &v1alpha1.DriftPolicy{RetryInterval: "1s", RetryAmount: new(int32(max(c.repairs, 0))), StabilizationWindow: "1000h"}
	}
	return spec
}

func (s set) operation() v1alpha1.SelectorOperation {
	l, value := listNamed(s.list), typed(s.text)
	op := v1alpha1.SelectorOperation{Op: v1alpha1.OpReplace, Path: l.path + "/@" + s.schema().path, Selector: l.selector(s.item)}
	if s.item == everyItem {
		op.MatchPolicy = v1alpha1.MatchAll
	}
	switch {
	case s.text == "":
		op.Op = v1alpha1.OpRemove
		return op
	case s.schema().optional:
		op.Op = v1alpha1.OpAdd
	case s.list == "args":
		value = arg(s.item, s.text)
	}
	op.Value = &apiextensionsv1.JSON{Raw: encode(value)}
	return op
}
