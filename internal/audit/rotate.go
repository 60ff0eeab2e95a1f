package audit

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/keys"
)

// RotateKey replaces the signing key, and returns the new key's id. The old key signs the intent,
// which names the new one, and the new key signs the outcome.
func RotateKey(ctx context.Context, c client.Client, ring *keys.Ring, who *Actor) (string, error) {
	next, err := ring.Rotate(ctx)
	if err != nil {
		return "", err
	}
	log := NewLog(c, ring, "")
	if log.cluster, err = log.chain.cluster(ctx); err != nil {
		return "", err
	}
	if err := log.Append(ctx, keyRecord(next, who, Intent, "Rotated")); err != nil {
		return "", fmt.Errorf("the key is unchanged: %w", err)
	}
	if err := next.Store(ctx); err != nil {
		failure := keyRecord(next, who, Outcome, "Failed")
		failure.Message = err.Error()
		return "", errors.Join(err, log.Append(ctx, failure))
	}
	return next.ID, log.recordKey(ctx, keyRecord(next, who, Outcome, "Rotated"))
}

// RecoverKey replaces a signing key that is lost for good, and returns the new key's id. The saved
// public keys must verify the whole stored log. No intent is recorded, as nothing could sign it.
func RecoverKey(ctx context.Context, c client.Client, ring *keys.Ring, saved keys.Public, who *Actor) (string, error) {
	next, err := ring.Recover(ctx, saved)
	if err != nil {
		return "", err
	}
	cluster := ""
	_, err = Read(ctx, c, ring.Namespace(), saved, Selection{}, func(record Record) error {
		cluster = record.Cluster
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("the saved keys do not verify the log, so nothing is changed: %w", err)
	}
	if err := next.Store(ctx); err != nil {
		return "", err
	}
	return next.ID, NewLog(c, ring, cluster).recordKey(ctx, keyRecord(next, who, Outcome, "Recovered"))
}

func keyRecord(next *keys.Successor, who *Actor, stage Stage, result string) Record {
	return Record{ID: ID("key", next.ID, string(stage)), Type: TypeKey, Stage: stage, Actor: who, Result: result, Message: "The new signing key is " + next.ID + "."}
}

func (l *Log) recordKey(ctx context.Context, record Record) error {
	if err := l.Append(ctx, record); err != nil {
		return fmt.Errorf("the new key is in use, but that is not recorded: %w", err)
	}
	return nil
}

// cluster returns the name in the latest record, for a command that has no --cluster-name. An empty log has none.
func (c *chain) cluster(ctx context.Context) (string, error) {
	head, marks, err := c.catchUp(ctx)
	if err != nil || head.Sequence == 0 {
		return "", err
	}
	run, err := c.from(ctx, marks, head.Sequence)
	if err != nil {
		return "", err
	}
	records, err := recordsOf(run[0])
	if err != nil || len(records) == 0 {
		return "", err
	}
	return records[0].Cluster, nil
}
