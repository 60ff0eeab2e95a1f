package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/internal/keys"
)

const (
	// remembered is how many ids a replica keeps, to spare the log most repeats.
	remembered = 4096
	// writeTimeout bounds one segment's write, which serves several callers and so obeys none of their contexts.
	writeTimeout = 30 * time.Second
)

// Log appends records. Any number of replicas may share one chain.
type Log struct {
	// Meter takes the records that a source can cause without anyone's approval.
	Meter *Meter
	// Copy, if set, gets the line of each record that this replica has stored.
	Copy io.Writer

	cluster string

	mu      sync.Mutex
	queue   []*entry
	writing bool

	chain *chain
	// upkeep lets one of archiving, pruning and packing write the ledger at a time, so that they do not fail each other.
	upkeep sync.Mutex
	// stored holds the ids that this replica wrote last.
	stored *lru.Cache
}

// entry is a record on its way to a segment.
type entry struct {
	id, line string
	size     int
	labels   []string
	done     chan error
}

// NewLog returns the log of a cluster. The client must not read from a cache.
func NewLog(c client.Client, ring *keys.Ring, cluster string) *Log {
	l := &Log{cluster: cluster, chain: &chain{client: c, ring: ring}, stored: lru.New(remembered)}
	l.Meter = newMeter(l.Append)
	return l
}

// Append returns once the records are stored. Records that arrive during a write share the next segment.
func (l *Log) Append(ctx context.Context, records ...Record) error {
	entries := make([]*entry, len(records))
	for i, record := range records {
		var err error
		if entries[i], err = l.prepare(record); err != nil {
			return fmt.Errorf("audit record of type %s: %w", record.Type, err)
		}
	}
	l.mu.Lock()
	l.queue = append(l.queue, entries...)
	if !l.writing {
		l.writing = true
		go l.drain(context.WithoutCancel(ctx))
	}
	l.mu.Unlock()
	for _, e := range entries {
		select {
		case err := <-e.done:
			if err != nil {
				return fmt.Errorf("writing the audit log: %w", err)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (l *Log) prepare(record Record) (*entry, error) {
	if record.ID == "" {
		return nil, errors.New("it has no id")
	}
	record.Version, record.Cluster, record.Time = Version, l.cluster, time.Now().UTC()
	line, size, err := record.encode()
	e := &entry{id: record.ID, line: line, size: size, done: make(chan error, 1)}
	for _, uid := range record.subjects() {
		e.labels, e.size = append(e.labels, aboutLabel(uid)), e.size+labelSize
	}
	for _, target := range record.AllTargets() {
		e.labels, e.size = append(e.labels, indexKey(target.Name)), e.size+keyLabelSize
	}
	return e, err
}

func (l *Log) drain(ctx context.Context) {
	for batch := l.take(); len(batch) > 0; batch = l.take() {
		err := l.write(ctx, batch)
		for _, e := range batch {
			e.done <- err
		}
	}
}

// take returns as many entries as fit a segment. When there are none, the writer's turn is over.
func (l *Log) take() []*entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	count, size := 0, 0
	for ; count < len(l.queue) && (count == 0 || size+l.queue[count].size <= maxSegment); count++ {
		size += l.queue[count].size
	}
	batch := slices.Clone(l.queue[:count])
	l.queue, l.writing = slices.Delete(l.queue, 0, count), count > 0
	return batch
}

func (l *Log) write(ctx context.Context, batch []*entry) error {
	var lines []string
	size := segmentOverhead
	ids, labels := map[string]bool{}, map[string]string{labelIndexed: ""}
	for _, e := range batch {
		if _, stored := l.stored.Get(e.id); stored || ids[e.id] {
			continue
		}
		lines, ids[e.id], size = append(lines, e.line), true, size+e.size
		for _, label := range e.labels {
			labels[label] = ""
		}
	}
	if len(lines) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := l.chain.extend(ctx, lines, labels, size); err != nil {
		return err
	}
	for id := range ids {
		l.stored.Add(id, nil)
	}
	l.copy(ctx, lines)
	return nil
}

// copy fails no append, as the records are stored by now.
func (l *Log) copy(ctx context.Context, lines []string) {
	if l.Copy == nil {
		return
	}
	for _, line := range lines {
		if _, err := io.WriteString(l.Copy, line+"\n"); err != nil {
			log.FromContext(ctx).Error(err, "Copying audit records failed; they are in the stored log")
			return
		}
	}
}
