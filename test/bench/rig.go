package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/slack"
)

// The descriptions that a target has before its patch, and after it.
const (
	unpatched = "unpatched"
	patched   = "patched"
)

// rig is one cluster of a sandbox, in which each patch sets the description of a PriorityClass of its own.
type rig struct {
	*sandbox.Sandbox
	settings
	site *sandbox.Installation
	// counted is the service account whose requests the API server counts.
	counted string
	// server has Countersign's own identity.
	admin, agent, server client.Client
	api                  *http.Client
	profiler             string

	// model is a patch that went the whole way, and that the seeded ones copy.
	model *v1alpha1.ClusterObjectPatch
	// targets counts the targets made. fresh names those whose patches have not drifted yet.
	targets int
	fresh   []string
	// awaited maps a target's name to a channel for the moment at which it is next seen patched.
	awaited sync.Map
}

func start(ctx context.Context, s settings, members int) (*rig, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	b := &rig{settings: s, counted: "countersign", profiler: listener.Addr().String()}
	if err := listener.Close(); err != nil {
		return nil, err
	}
	b.Sandbox, err = sandbox.Start(ctx, sandbox.Options{
		Dir: s.dir, Program: s.program, Slack: slack.Config{Speed: 1000},
		Flags:   []string{"--leader-elect=true", "--profile-address=" + b.profiler},
		Members: members, Unjoined: members, MemberFlags: []string{"--leader-elect=true"},
	})
	if err != nil {
		return nil, err
	}
	b.site = b.Installation
	return b, nil
}

func (b *rig) connect() (err error) {
	as := func(config *rest.Config) client.Client {
		config = rest.CopyConfig(config)
		config.QPS = -1
		c, failure := client.New(config, client.Options{Scheme: b.site.Cluster.Scheme})
		err = errors.Join(err, failure)
		return c
	}
	b.admin = as(b.site.Cluster.Config)
	b.agent = as(b.site.Cluster.As("system:serviceaccount:" + sandbox.AgentNamespace + ":" + sandbox.AgentName))
	b.server = as(b.site.Cluster.As("system:serviceaccount:" + sandbox.Namespace + ":countersign"))
	if err == nil {
		b.api, err = rest.HTTPClientFor(b.site.Cluster.Config)
	}
	return err
}

// prepare links the approver's account with a first approval.
func (b *rig) prepare(ctx context.Context) error {
	if err := b.connect(); err != nil {
		return err
	}
	policy := &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: "bench"}, Spec: v1alpha1.ApprovalPolicySpec{
		Proposers: []v1alpha1.Subject{{Kind: "ServiceAccount", Namespace: sandbox.AgentNamespace, Name: sandbox.AgentName}},
		Targets:   []v1alpha1.PolicyTarget{{Group: schedulingv1.GroupName, Kind: "PriorityClass"}},
		Approvers: []v1alpha1.Subject{{Kind: "Group", Name: "sre"}},
		Slack:     &v1alpha1.SlackRoute{Channel: b.SlackChannel},
	}}
	if err := errors.Join(b.admin.Create(ctx, policy), b.admin.Create(ctx, class("bare", unpatched)), b.classifyRequests(ctx), b.watchTargets(ctx)); err != nil {
		return err
	}
	p, err := b.propose(ctx)
	if err != nil {
		return err
	}
	if _, err := b.Click(ctx, slack.Click{User: "approver1", Cluster: b.site.Name, Proposal: p.Ref().Key().String(), Action: "approve"}); err != nil {
		return err
	}
	if err := errors.Join(b.finish(ctx, p), b.quiet(ctx)); err != nil {
		return err
	}
	b.model = &v1alpha1.ClusterObjectPatch{}
	return b.admin.Get(ctx, p.Status.Patches[0].Key(), b.model)
}

func class(name, description string) *schedulingv1.PriorityClass {
	return &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Description: description}
}

func (b *rig) describe(ctx context.Context, name, description string) error {
	return b.admin.Patch(ctx, class(name, ""), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"description":%q}`, description)))
}

func (b *rig) nextTarget() string {
	b.targets++
	name := fmt.Sprintf("class-%06d", b.targets)
	b.fresh = append(b.fresh, name)
	return name
}

func (b *rig) watchTargets(ctx context.Context) error {
	clientset, err := kubernetes.NewForConfig(b.site.Cluster.Config)
	if err != nil {
		return err
	}
	_, informer := toolscache.NewInformerWithOptions(toolscache.InformerOptions{
		ListerWatcher: toolscache.NewListWatchFromClient(clientset.SchedulingV1().RESTClient(), "priorityclasses", "", fields.Everything()),
		ObjectType:    &schedulingv1.PriorityClass{},
		Handler: toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(_, object any) {
			if target := object.(*schedulingv1.PriorityClass); target.Description == patched {
				if seen, ok := b.awaited.LoadAndDelete(target.Name); ok {
					seen.(chan time.Time) <- time.Now()
				}
			}
		}},
	})
	go informer.RunWithContext(ctx)
	toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return ctx.Err()
}

// untilPatched times from the start of an act to the watch event that shows the target patched.
func (b *rig) untilPatched(ctx context.Context, name string, act func() error) (time.Duration, error) {
	seen := make(chan time.Time, 1)
	b.awaited.Store(name, seen)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	began := time.Now()
	if err := act(); err != nil {
		return 0, err
	}
	select {
	case at := <-seen:
		return at.Sub(began), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("waiting for %s to be patched: %w", name, ctx.Err())
	}
}

// propose returns a Proposal for a new target, once its card is up. They share their name.
func (b *rig) propose(ctx context.Context) (*v1alpha1.Proposal, error) {
	name := b.nextTarget()
	p := &v1alpha1.Proposal{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.AgentNamespace, Name: name}, Spec: v1alpha1.ProposalSpec{
		Title: "Describe " + name,
		Patches: []v1alpha1.ProposedPatch{{PatchSpec: v1alpha1.PatchSpec{
			TargetRef: v1alpha1.TargetRef{APIVersion: "scheduling.k8s.io/v1", Kind: "PriorityClass", Name: name},
			Patch:     &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"description":%q}`, patched)},
			Drift:     &v1alpha1.DriftPolicy{RetryInterval: "1ms"},
		}}},
	}}
	if err := b.admin.Create(ctx, class(name, unpatched)); err != nil {
		return nil, err
	}
	if err := b.agent.Create(ctx, p); err != nil {
		return nil, err
	}
	return p, sandbox.Await(ctx, "the card of "+name, func(ctx context.Context) (bool, error) {
		err := b.admin.Get(ctx, p.Ref().Key(), p)
		return len(p.Status.Notifications) > 0 && p.Status.Notifications[0].ID != "", err
	})
}

// approve times one click.
func (b *rig) approve(ctx context.Context, p *v1alpha1.Proposal) (time.Duration, error) {
	card, _ := b.site.Card(p.Ref().Key().String())
	for _, button := range card.Buttons() {
		if button.ActionID != "approve" {
			continue
		}
		click, err := b.Slack.Interaction("approver1", card, button)
		if err != nil {
			return 0, err
		}
		return b.untilPatched(ctx, p.Name, func() error { return b.Slack.Deliver(ctx, click.Payload) })
	}
	return 0, fmt.Errorf("the card of %s has only the buttons %s", p.Name, strings.Join(card.Actions(), ", "))
}

func (b *rig) finish(ctx context.Context, p *v1alpha1.Proposal) error {
	return sandbox.Await(ctx, p.Name+" to be applied", func(ctx context.Context) (bool, error) {
		err := b.admin.Get(ctx, p.Ref().Key(), p)
		return p.Status.Phase == v1alpha1.PhaseApplied && p.Status.FinishedAt != nil, err
	})
}
