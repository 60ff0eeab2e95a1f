package approvals

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/status"
)

const (
	// ledgerName is the ConfigMap that counts standing approvals. There is one for all policies, so that one write takes
	// a Proposal's share from each of them or from none.
	ledgerName = "countersign-auto-approvals"
	ledgerKey  = "v1"
	// maxLedger stays below a ConfigMap's limit.
	maxLedger = 900 << 10

	defaultPerHour = 10
)

// spending is what one Proposal has taken from the policies' rates.
type spending struct {
	Time time.Time `json:"time"`
	// Changes counts by policy.
	Changes map[string]int `json:"changes"`
}

// ledger has the last hour's standing approvals, by Proposal.
type ledger map[types.UID]spending

// spend enters a Proposal, in place of any earlier try of it, or says which rate it would pass.
func (l ledger) spend(proposal types.UID, c *Coverage, now time.Time) error {
	maps.DeleteFunc(l, func(uid types.UID, s spending) bool { return uid == proposal || now.Sub(s.Time) >= time.Hour })
	wanted := map[string]int{}
	for _, change := range c.changes {
		for _, policy := range governing(c.written, change) {
			wanted[policy.Name]++
		}
	}
	for _, policy := range c.written {
		total, limit := wanted[policy.Name], int(cmp.Or(policy.Spec.AutoApprove.MaxPerHour, defaultPerHour))
		for s := range maps.Values(l) {
			total += s.Changes[policy.Name]
		}
		if total > limit {
			return needsPerson("ApprovalPolicy %s approves at most %d changes an hour, and this Proposal would make it %d", policy.Name, limit, total)
		}
	}
	l[proposal] = spending{Time: now.UTC(), Changes: wanted}
	return nil
}

// CheckSize refuses a Proposal that passes a rate by itself.
func (c Candidate) CheckSize() error { return ledger{}.spend("", c.Coverage, time.Time{}) }

// spend takes a Proposal's share of the rates, or with dryRun only asks. Each write names the version that it read, so
// that two at once cannot both take the last.
func (g *Gate) spend(ctx context.Context, proposal types.UID, c *Coverage, dryRun bool) error {
	raced := func(err error) error {
		if apierrors.IsAlreadyExists(err) {
			return apierrors.NewConflict(corev1.Resource("configmaps"), ledgerName, err)
		}
		return err
	}
	return status.Retry(status.Patient, func() error {
		stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: g.Policies.Protected.Namespace, Name: ledgerName}}
		if err := g.Client.Get(ctx, client.ObjectKeyFromObject(stored), stored); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading the count of approvals without a person: %w", err)
		}
		var entries ledger
		if json.Unmarshal([]byte(cmp.Or(stored.Data[ledgerKey], "{}")), &entries) != nil || entries == nil {
			return needsPerson("the count of approvals in ConfigMap %s cannot be read, until an administrator deletes it", client.ObjectKeyFromObject(stored))
		}
		if err := entries.spend(proposal, c, g.now()); err != nil || dryRun {
			return err
		}
		encoded, err := json.Marshal(entries)
		if err != nil {
			return err
		} else if len(encoded) > maxLedger {
			return needsPerson("the policies together have approved more in the last hour than can be counted")
		}
		if stored.Data = map[string]string{ledgerKey: string(encoded)}; stored.ResourceVersion == "" {
			return raced(g.Client.Create(ctx, stored))
		}
		return g.Client.Update(ctx, stored)
	})
}

func (c *Coverage) policyNames() []string {
	names := make([]string, len(c.written))
	for i := range c.written {
		names[i] = c.written[i].Name
	}
	return names
}
