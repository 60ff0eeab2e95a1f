package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/test/sandbox"
)

// renewal is how often a leader renews its Lease.
const renewal = 2 * time.Second

// admitTwins stands in for the servers that twins lack. The hub tries each member with a dry run of an Envelope, and
// this cluster's server would refuse one that names a twin, so it is not asked about those.
func (b *rig) admitTwins(ctx context.Context) error {
	config := &admissionv1.ValidatingWebhookConfiguration{}
	if err := b.admin.Get(ctx, client.ObjectKey{Name: "countersign"}, config); err != nil {
		return err
	}
	for i := range config.Webhooks {
		config.Webhooks[i].MatchConditions = append(config.Webhooks[i].MatchConditions, admissionv1.MatchCondition{
			Name:       "not-for-a-twin",
			Expression: `!(request.dryRun && request.kind.kind == 'Envelope' && object.spec.message.contains('"cluster":"twin-'))`,
		})
	}
	return b.admin.Update(ctx, config)
}

// addTwin adds an idle member that has no server: a namespace on the last real member, with a copy of what the hub
// reads in that member's own. Its line has an address of its own, so it shares no connection.
func (f *fleetRig) addTwin(ctx context.Context) error {
	m, name := f.hub.Members[realMembers-1], fmt.Sprint("twin-", len(f.lines)+1)
	line, err := m.NewLine()
	if err != nil {
		return err
	}
	f.lines = append(f.lines, line)
	if err := f.real[realMembers-1].mirror(ctx, name); err != nil {
		return fmt.Errorf("setting up %s: %w", name, err)
	}
	if err := f.hub.enrolLike(ctx, m.Name, name, line.Server); err != nil {
		return fmt.Errorf("enrolling %s: %w", name, err)
	}
	return f.hub.AwaitMember(ctx, name, true)
}

// mirror fills a new namespace, and keeps its Lease renewed.
func (b *rig) mirror(ctx context.Context, name string) error {
	if err := b.admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
		return err
	}
	duplicate := func(objectName string, object client.Object) error {
		if err := b.admin.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: objectName}, object); err != nil {
			return err
		}
		object.SetNamespace(name)
		object.SetResourceVersion("")
		return b.admin.Create(ctx, object)
	}
	stored, lease := &corev1.ConfigMap{}, &coordinationv1.Lease{}
	if err := errors.Join(duplicate(fleet.HubAccount, &rbacv1.Role{}), duplicate(fleet.HubAccount, &rbacv1.RoleBinding{}),
		duplicate(fleet.ProfileName, stored), duplicate(fleet.LeaseName, lease)); err != nil {
		return err
	}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		lease.Spec.RenewTime = new(metav1.NowMicro())
		_ = b.admin.Update(ctx, lease) // The twin then goes stale, which ends the run.
	}, renewal)
	profile := fleet.ProfileOf(stored)
	profile.Cluster = name
	return profile.Publish(ctx, b.admin, name)
}

// enrolLike gives a twin the credentials and the keys of a real member.
func (b *rig) enrolLike(ctx context.Context, member, name, server string) error {
	secret := &corev1.Secret{}
	if err := b.admin.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: fleet.SecretName(member)}, secret); err != nil {
		return err
	}
	enrolment, err := fleet.EnrolmentOf(secret)
	if err != nil {
		return err
	}
	kubeconfig, err := clientcmd.Load(enrolment.Kubeconfig)
	if err != nil {
		return err
	}
	for _, cluster := range kubeconfig.Clusters {
		cluster.Server = server
	}
	enrolment.Cluster, enrolment.Namespace = name, name
	if enrolment.Kubeconfig, err = clientcmd.Write(*kubeconfig); err != nil {
		return err
	}
	if secret, err = enrolment.Secret(sandbox.Namespace); err != nil {
		return err
	}
	return b.admin.Create(ctx, secret)
}
