package audit

import (
	"context"
	"fmt"
	"io"
)

// segmentsPerFile bounds the work that a failed upload loses.
const segmentsPerFile = 5000

// Store keeps files outside the cluster.
type Store interface {
	// Write keeps the file only if content succeeds.
	Write(ctx context.Context, name string, content func(io.Writer) error) error
	Open(ctx context.Context, name string) (io.ReadCloser, error)
}

// Backlog is the part of the log that only the cluster holds. Bytes are those that etcd stores, so packing lessens them.
type Backlog struct {
	Segments, Bytes int64
	// StoredBytes also counts what is exported but not pruned yet.
	StoredBytes int64
}

// Backlog measures the log, in two or three reads where little has been appended since the last look.
func (l *Log) Backlog(ctx context.Context) (Backlog, error) {
	head, marks, err := l.chain.catchUp(ctx)
	if err != nil {
		return Backlog{}, err
	}
	return Backlog{Segments: head.Sequence - marks.Exported.Sequence, Bytes: marks.room(marks.Exported, head), StoredBytes: marks.room(marks.Floor, head)}, nil
}

// Archive exports the backlog, and returns the names of the files. A file counts only once it has
// been read back and verified. After a crash, the next file may overlap the last one.
func (l *Log) Archive(ctx context.Context, store Store) (files []string, err error) {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	head, marks, err := l.chain.mended(ctx)
	if err != nil {
		return nil, err
	}
	for marks.Exported.Sequence < head.Sequence {
		first := marks.Exported.Sequence + 1
		end, err := l.chain.from(ctx, marks, min(head.Sequence, first+segmentsPerFile-1))
		if err != nil {
			return files, err
		}
		last := markOf(end[0])
		// With the hash in the name, a log that was begun again cannot overwrite an earlier one's files.
		name := fmt.Sprintf("%s/%s-%s-%.8s.jsonl", l.cluster, segmentName(first), segmentName(last.Sequence), last.Hash)
		var written Summary
		err = store.Write(ctx, name, func(w io.Writer) (err error) {
			e := newExporter(w, l.chain.ring, Selection{})
			e.Head = head.Sequence
			err = e.run(ctx, l.chain.between(ctx, marks, marks.Exported, last))
			written = e.Summary
			return err
		})
		if err != nil {
			return files, fmt.Errorf("writing %s: %w", name, err)
		}
		if err := l.readBack(ctx, store, name, written); err != nil {
			return files, fmt.Errorf("reading %s back: %w", name, err)
		}
		marks.Exported = last
		if err := l.chain.save(ctx, marks); err != nil {
			return files, err
		}
		files = append(files, name)
	}
	return files, nil
}

func (l *Log) readBack(ctx context.Context, store Store, name string, written Summary) error {
	public, err := l.chain.ring.Public(ctx)
	if err != nil {
		return err
	}
	file, err := store.Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	verifier := Verifier{Keys: public}
	if err := verifier.Read(ctx, file); err != nil {
		return err
	}
	if verifier.Exports[0].Checkpoint != written.Checkpoint {
		return fmt.Errorf("it holds another export, of %s", verifier.Exports[0].Segments())
	}
	return nil
}
