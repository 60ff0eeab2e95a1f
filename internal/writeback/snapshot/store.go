package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/countersign/countersign/internal/writeback/cache"
)

// load returns the snapshot in an entry of the cache, or nil if there is none.
func load(entry *cache.Entry) *Snapshot {
	if entry == nil {
		return nil
	}
	s := &Snapshot{file: entry, objects: map[plumbing.Hash]extent{}}
	for s.Size < entry.Size() {
		var h header
		if err := binary.Read(io.NewSectionReader(entry, s.Size, headerSize), binary.BigEndian, &h); err != nil || h.Size < 0 {
			_ = entry.Close()
			return nil
		}
		s.note(h)
	}
	return s
}

// builder makes a snapshot of a pack and, for what the pack leaves out, of an earlier snapshot.
type builder struct {
	*Snapshot
	draft *cache.Draft
	// earlier is empty if the host was told of none.
	earlier *Snapshot
	limit   int64
}

func (b *builder) add(h header, content []byte) error {
	if _, known := b.objects[h.Hash]; known {
		return nil
	}
	if b.Size+h.Size > b.limit {
		return ErrTooLarge
	}
	b.note(h)
	if err := binary.Write(b.draft, binary.BigEndian, h); err != nil {
		return err
	}
	_, err := b.draft.Write(content)
	return err
}

// packed is an object as a pack holds it, which may be as its difference from another.
type packed struct {
	*packfile.ObjectHeader
	content []byte
}

// unpack adds a pack's objects. go-git's own parser cannot be told a limit, and holds every difference in memory.
func (b *builder) unpack(pack io.Reader) error {
	scanner := packfile.NewScanner(pack)
	_, count, err := scanner.Header()
	if err != nil {
		return err
	}
	byOffset := map[int64]plumbing.Hash{}
	var waiting []packed
	for range count {
		h, err := scanner.NextObjectHeader()
		if err != nil {
			return err
		}
		if h.Length > b.limit {
			return ErrTooLarge
		}
		var content bytes.Buffer
		if _, _, err := scanner.NextObject(&content); err != nil {
			return err
		}
		left, err := b.resolve([]packed{{h, content.Bytes()}}, byOffset)
		if err != nil {
			return err
		}
		waiting = append(waiting, left...)
	}
	for len(waiting) > 0 {
		left, err := b.resolve(waiting, byOffset)
		if err != nil {
			return err
		}
		if len(left) == len(waiting) {
			return plumbing.ErrObjectNotFound
		}
		waiting = left
	}
	return nil
}

// resolve adds objects, and returns those that differ from one that is yet to come.
func (b *builder) resolve(objects []packed, byOffset map[int64]plumbing.Hash) (left []packed, err error) {
	for _, o := range objects {
		kind, content := o.Type, o.content
		if kind.IsDelta() {
			from := o.Reference
			if kind == plumbing.OFSDeltaObject {
				from = byOffset[o.OffsetReference]
			}
			var base []byte
			if kind, base, err = b.holder(from).read(from); errors.Is(err, plumbing.ErrObjectNotFound) {
				left = append(left, o)
				continue
			} else if err != nil {
				return nil, err
			}
			if content, err = packfile.PatchDelta(base, content); err != nil {
				return nil, err
			}
		}
		byOffset[o.Offset] = plumbing.ComputeHash(kind, content)
		if err := b.add(header{kind, byOffset[o.Offset], int64(len(content))}, content); err != nil {
			return nil, err
		}
	}
	return left, nil
}

func (b *builder) holder(hash plumbing.Hash) *Snapshot {
	if _, known := b.objects[hash]; known {
		return b.Snapshot
	}
	return b.earlier
}

// complete makes sure that the snapshot is of one commit, and has all that the commit holds.
func (b *builder) complete(commit plumbing.Hash) error {
	for hash, at := range b.objects {
		if at.kind == plumbing.CommitObject && hash != commit {
			return fmt.Errorf("the host sent commit %s, which was not asked for", hash)
		}
	}
	root, err := b.Root()
	if err != nil {
		return err
	}
	seen := map[plumbing.Hash]bool{}
	for todo := []plumbing.Hash{root}; len(todo) > 0; todo = todo[1:] {
		if err := b.carryOver(todo[0]); err != nil {
			return err
		}
		if b.objects[todo[0]].kind != plumbing.TreeObject {
			continue
		}
		entries, err := b.Entries(todo[0])
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.Mode != filemode.Submodule && !seen[entry.Hash] {
				seen[entry.Hash], todo = true, append(todo, entry.Hash)
			}
		}
	}
	return nil
}

func (b *builder) carryOver(hash plumbing.Hash) error {
	if _, known := b.objects[hash]; known {
		return nil
	}
	kind, content, err := b.earlier.read(hash)
	if err != nil {
		return err
	}
	if kind == plumbing.CommitObject {
		return fmt.Errorf("it has a commit for a file, so %w", ErrMalformed)
	}
	return b.add(header{kind, hash, int64(len(content))}, content)
}
