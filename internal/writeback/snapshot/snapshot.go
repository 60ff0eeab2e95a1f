// Package snapshot fetches single commits of Git repositories over HTTP, and reads their files without checking them out.
package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/countersign/countersign/internal/writeback/checkout"
)

const (
	// entrySize is what each name counts for besides its content, so that a few trees cannot stand for endless files.
	entrySize   = 4 << 10
	maxLinkSize = 4 << 10
)

var (
	// ErrTooLarge reports a commit that passes the limit, as a download or as files.
	ErrTooLarge = errors.New("it is larger than the limit")
	// ErrMalformed reports a commit whose names cannot be those of files.
	ErrMalformed = errors.New("Git itself would not check it out") //nolint:staticcheck // Git is a name.
)

// Snapshot is one commit with all its trees and files. It is safe for concurrent use.
type Snapshot struct {
	// Commit is the commit's hash.
	Commit plumbing.Hash
	// Size is what its objects take on disk.
	Size int64

	// file holds each object behind a header.
	file interface {
		io.ReaderAt
		io.Closer
	}
	objects map[plumbing.Hash]extent
}

type header struct {
	Type plumbing.ObjectType
	Hash plumbing.Hash
	Size int64
}

var headerSize = int64(binary.Size(header{}))

type extent struct {
	kind         plumbing.ObjectType
	offset, size int64
}

// note takes in the object that stands at the end of what is known of the file.
func (s *Snapshot) note(h header) {
	s.objects[h.Hash] = extent{h.Type, s.Size + headerSize, h.Size}
	s.Size += headerSize + h.Size
	if h.Type == plumbing.CommitObject {
		s.Commit = h.Hash
	}
}

// Close releases the snapshot, and the trees that read from it.
func (s *Snapshot) Close() error { return s.file.Close() }

func (s *Snapshot) read(hash plumbing.Hash) (plumbing.ObjectType, []byte, error) {
	at, found := s.objects[hash]
	if !found {
		return plumbing.InvalidObject, nil, fmt.Errorf("%w: %s", plumbing.ErrObjectNotFound, hash)
	}
	content := make([]byte, at.size)
	_, err := io.ReadFull(io.NewSectionReader(s.file, at.offset, at.size), content)
	return at.kind, content, err
}

func (s *Snapshot) decode(hash plumbing.Hash, into object.Object) error {
	kind, content, err := s.read(hash)
	if err != nil {
		return err
	}
	encoded := &plumbing.MemoryObject{}
	encoded.SetType(kind)
	if _, err := encoded.Write(content); err != nil {
		return err
	}
	return into.Decode(encoded)
}

// Root returns the hash of the commit's tree.
func (s *Snapshot) Root() (plumbing.Hash, error) {
	var commit object.Commit
	err := s.decode(s.Commit, &commit)
	return commit.TreeHash, err
}

// Entries returns what one of the commit's trees holds.
func (s *Snapshot) Entries(tree plumbing.Hash) ([]object.TreeEntry, error) {
	var decoded object.Tree
	err := s.decode(tree, &decoded)
	return decoded.Entries, err
}

// Files returns the commit as a checkout, with no filters and no submodules.
func (s *Snapshot) Files(limit int64) (*checkout.Tree, error) {
	root, err := s.Root()
	if err != nil {
		return nil, err
	}
	l := &listing{Snapshot: s, left: limit, hashes: map[string]plumbing.Hash{}}
	if err := l.folder(".", root); err != nil {
		return nil, err
	}
	return checkout.Of(l.entries, func(name string) ([]byte, error) {
		_, content, err := s.read(l.hashes[name])
		return content, err
	})
}

type listing struct {
	*Snapshot
	left    int64
	entries []checkout.Entry
	hashes  map[string]plumbing.Hash
}

func (l *listing) folder(dir string, tree plumbing.Hash) error {
	entries, err := l.Entries(tree)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name, size := path.Join(dir, entry.Name), l.objects[entry.Hash].size
		if !PlainName(entry.Name) {
			return fmt.Errorf("it has an entry named %q in %s, so %w", entry.Name, dir, ErrMalformed)
		}
		if _, taken := l.hashes[name]; taken {
			return fmt.Errorf("it has two entries named %s, so %w", name, ErrMalformed)
		}
		if l.left -= entrySize + size; l.left < 0 {
			return ErrTooLarge
		}
		l.hashes[name] = entry.Hash
		switch entry.Mode {
		case filemode.Submodule:
		case filemode.Dir:
			l.entries = append(l.entries, checkout.Entry{Path: name, Mode: fs.ModeDir})
			err = l.folder(name, entry.Hash)
		case filemode.Symlink:
			var target []byte
			_, target, err = l.read(entry.Hash)
			l.entries = append(l.entries, checkout.Entry{Path: name, Mode: fs.ModeSymlink, Target: string(target[:min(len(target), maxLinkSize)])})
		default:
			l.entries = append(l.entries, checkout.Entry{Path: name, Size: size})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// PlainName reports whether Git would check out an entry of this name.
func PlainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.EqualFold(name, ".git") && !strings.Contains(name, "/")
}
