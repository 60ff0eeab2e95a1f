package checkout

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// store is where a checkout's files are: a folder on disk, or a listing.
type store interface {
	Stat(name string) (fs.FileInfo, error)
	ReadFile(name string) ([]byte, error)
	Readlink(name string) (string, error)
	Close() error
}

// Entry is a file, folder or link of a checkout that is not on disk.
type Entry struct {
	Path string
	// Mode is 0 for a file, fs.ModeDir or fs.ModeSymlink.
	Mode fs.FileMode
	// Size is a file's, and Target a link's.
	Size   int64
	Target string
}

// Of returns a checkout of files that read supplies. It must be safe for concurrent use. Closing the checkout does nothing.
func Of(entries []Entry, read func(name string) ([]byte, error)) (*Tree, error) {
	l := listing{entries: make(map[string]Entry, len(entries)), read: read}
	d := newDisk(l)
	// In the order of a walk, so that nothing depends on where a checkout is.
	entries = slices.SortedFunc(slices.Values(entries), func(a, b Entry) int {
		return strings.Compare(strings.ReplaceAll(a.Path, "/", "\x00"), strings.ReplaceAll(b.Path, "/", "\x00"))
	})
	for _, entry := range entries {
		l.entries[entry.Path] = entry
		if err := d.add(entry.Path, fs.FileInfoToDirEntry(info{entry}), nil); err != nil {
			return nil, err
		}
	}
	return &Tree{disk: d}, nil
}

type listing struct {
	entries map[string]Entry
	read    func(name string) ([]byte, error)
}

func (l listing) Stat(name string) (fs.FileInfo, error) { return info{l.entries[name]}, nil }
func (l listing) Readlink(name string) (string, error)  { return l.entries[name].Target, nil }
func (l listing) Close() error                          { return nil }

func (l listing) ReadFile(name string) ([]byte, error) {
	if entry, found := l.entries[name]; !found || !entry.Mode.IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrInvalid}
	}
	return l.read(name)
}

type info struct{ entry Entry }

func (i info) Name() string       { return path.Base(i.entry.Path) }
func (i info) Size() int64        { return i.entry.Size }
func (i info) Mode() fs.FileMode  { return i.entry.Mode }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) IsDir() bool        { return i.entry.Mode.IsDir() }
func (i info) Sys() any           { return nil }
