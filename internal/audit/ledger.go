package audit

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// LedgerName is the ConfigMap that says, under a signature, how far the log is exported, packed and pruned.
const LedgerName = "countersign-audit"

const (
	purposeLedger = "countersign.dev/audit-ledger/v1"
	// The entries name their format. A later one gets other entries.
	ledgerEntry          = "v1.json"
	ledgerSignatureEntry = "v1.signature.json"
)

// ledger is zero until the first scheduled export or pack.
type ledger struct {
	// Exported is the last segment that the archive holds.
	Exported Mark `json:"exported"`
	// Floor is the last segment that is pruned, or about to be. What is stored at or below it is no part of the log.
	Floor Mark   `json:"floor"`
	Packs packed `json:"packs,omitzero"`
	// Behind holds Exported in the stored form, while packs lie above it. A release that knows no packs
	// looks for the head from Exported on, and would take the first freed name for the end of the log.
	Behind Mark `json:"behind,omitzero"`

	stored metav1.ObjectMeta
}

// packed is the part of the log that packs hold.
type packed struct {
	// Last is the last segment that is packed. An AuditSegment at or below it is no part of the log.
	Last Mark `json:"last"`
	// From and To are the offsets between which the stored packs lie.
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// freed is the last segment whose name is free again, or about to be.
func (l *ledger) freed() Mark { return later(l.Floor, l.Packs.Last) }

// room is about what the log takes in etcd after a mark. Where that lies among the packs, it counts a share of them.
func (l *ledger) room(after, head Mark) int64 {
	last := l.Packs.Last
	if after.Sequence >= last.Sequence {
		return head.LogBytes - after.LogBytes
	}
	share := float64(last.LogBytes-after.LogBytes) / float64(max(1, last.LogBytes-l.Floor.LogBytes))
	return head.LogBytes - last.LogBytes + int64(share*float64(l.Packs.To-l.Packs.From))
}

func readLedger(ctx context.Context, c client.Reader, namespace string, verify trust) (*ledger, error) {
	key := client.ObjectKey{Namespace: namespace, Name: LedgerName}
	object := &corev1.ConfigMap{}
	if err := c.Get(ctx, key, object); apierrors.IsNotFound(err) {
		return &ledger{stored: metav1.ObjectMeta{Namespace: namespace, Name: LedgerName}}, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", key, err)
	}
	l, payload := &ledger{stored: object.ObjectMeta}, []byte(object.Data[ledgerEntry])
	var signature v1alpha1.Signature
	err := json.Unmarshal([]byte(object.Data[ledgerSignatureEntry]), &signature)
	if err == nil {
		err = verify(purposeLedger, payload, signature)
	}
	if err == nil {
		err = json.Unmarshal(payload, l)
	}
	if err != nil {
		return nil, fmt.Errorf("the audit log's floor in ConfigMap %s cannot be trusted: %w", key, err)
	}
	l.Exported, l.Behind = later(l.Exported, l.Behind), Mark{}
	return l, nil
}

func (c *chain) ledger(ctx context.Context) (*ledger, error) {
	return readLedger(ctx, c.client, c.ring.Namespace(), trustRing(ctx, c.ring))
}

// save fails if the ledger has changed since it was read, so a deposed leader cannot lower the floor.
func (c *chain) save(ctx context.Context, l *ledger) error {
	form := *l
	if l.Exported.Sequence < l.Packs.Last.Sequence {
		form.Exported, form.Behind = Mark{}, l.Exported
	}
	payload, signature, err := sign(ctx, c.ring, purposeLedger, form)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(signature)
	if err != nil {
		return err
	}
	object := &corev1.ConfigMap{ObjectMeta: l.stored, Data: map[string]string{ledgerEntry: string(payload), ledgerSignatureEntry: string(encoded)}}
	if object.ResourceVersion == "" {
		err = c.client.Create(ctx, object)
	} else {
		err = c.client.Update(ctx, object)
	}
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", client.ObjectKeyFromObject(object), err)
	}
	l.stored = object.ObjectMeta
	return nil
}
