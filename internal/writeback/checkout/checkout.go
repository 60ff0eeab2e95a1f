// Package checkout reads a repository's files without ever leaving it, and holds edits in memory.
package checkout

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	maxFileSize = 16 << 20
	maxEntries  = 200_000
	maxLinks    = 40
)

// ErrOutside reports a path or a symbolic link that leads out of the repository.
var ErrOutside = errors.New("leads out of the repository")

// disk is the checkout as it was found. All views of it share one.
type disk struct {
	root     store
	children map[string][]string // by folder, sorted
	links    map[string]string
	regular  map[string]bool
	named    map[string][]string // by base name
	contents sync.Map            // of []byte, by name
}

// Tree is a view of a checkout. Paths are slash-separated and relative to its root, which is ".".
// It is as safe for concurrent use as the function that hides its files.
type Tree struct {
	*disk
	edits  map[string][]byte
	hidden func(name string) bool
}

// Open lists a checkout. Close releases it.
func Open(dir string) (*Tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("open the repository: %w", err)
	}
	d := newDisk(root)
	if err := fs.WalkDir(root.FS(), ".", d.add); err != nil {
		return nil, errors.Join(fmt.Errorf("list the repository %s: %w", dir, err), root.Close())
	}
	return &Tree{disk: d}, nil
}

func newDisk(root store) *disk {
	return &disk{root: root, children: map[string][]string{".": nil}, links: map[string]string{}, regular: map[string]bool{}, named: map[string][]string{}}
}

func (d *disk) add(name string, entry fs.DirEntry, err error) error {
	switch {
	case err != nil || name == ".":
		return err
	case len(d.regular)+len(d.children)+len(d.links) > maxEntries:
		return fmt.Errorf("it has more than %d files", maxEntries)
	case entry.Name() == ".git" && entry.IsDir():
		return fs.SkipDir
	case entry.IsDir():
		d.children[name] = nil
	case entry.Type() == fs.ModeSymlink:
		d.links[name], err = d.root.Readlink(name)
	case entry.Type().IsRegular():
		d.regular[name] = true
	default:
		return nil
	}
	d.named[entry.Name()] = append(d.named[entry.Name()], name)
	d.children[path.Dir(name)] = append(d.children[path.Dir(name)], entry.Name())
	return err
}

// Close releases the checkout, for all its views.
func (t *Tree) Close() error { return t.root.Close() }

// With returns a view in which a file, named as Resolve names it, has new content.
func (t *Tree) With(name string, content []byte) *Tree {
	edits := map[string][]byte{}
	maps.Copy(edits, t.edits)
	edits[name] = content
	return &Tree{t.disk, edits, t.hidden}
}

// Hiding returns a view without the files that match.
func (t *Tree) Hiding(match func(name string) bool) *Tree {
	return &Tree{t.disk, t.edits, match}
}

// Original returns a view without edits.
func (t *Tree) Original() *Tree { return &Tree{disk: t.disk} }

// Changed lists the files whose content differs from that in an earlier view.
func (t *Tree) Changed(since *Tree) []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(t.edits)) {
		if old, err := since.Read(name); err != nil || !slices.Equal(old, t.edits[name]) {
			names = append(names, name)
		}
	}
	return names
}

// Resolve returns the one name that an existing file or folder has once links are followed.
func (t *Tree) Resolve(name string) (string, error) {
	at, rest, hops := ".", strings.Split(name, "/"), 0
	for len(rest) > 0 {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		target, isLink := t.links[next]
		switch {
		case next == ".." || isLink && filepath.IsAbs(target):
			return "", fmt.Errorf("%s %w", name, ErrOutside)
		case isLink && hops == maxLinks:
			return "", fmt.Errorf("%s is a loop of symbolic links", name)
		case isLink:
			rest, hops = append(strings.Split(filepath.ToSlash(target), "/"), rest...), hops+1
		case !t.has(next):
			return "", &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		default:
			at = next
		}
	}
	return at, nil
}

func (t *Tree) has(name string) bool {
	_, edited := t.edits[name]
	// A hidden folder may hold files that a later pattern brings back, so only files are hidden.
	return (edited || t.regular[name]) && (t.hidden == nil || !t.hidden(name)) || t.isFolder(name)
}

// isFolder reports whether a name is that of a folder, which may be one that only a new file needs.
func (t *Tree) isFolder(name string) bool {
	_, found := t.children[name]
	for file := range t.edits {
		found = found || strings.HasPrefix(file, name+"/")
	}
	return found
}

// Place returns the name that a new file would have, once the links on the way to it are followed.
func (t *Tree) Place(name string) (string, error) {
	dir, err := t.Resolve(path.Dir(name))
	if errors.Is(err, fs.ErrNotExist) && !t.Taken(path.Dir(name)) {
		dir, err = t.Place(path.Dir(name))
	} else if err == nil && !t.isFolder(dir) {
		err = fmt.Errorf("%s is not a folder", dir)
	}
	if base := path.Base(name); base == ".." || strings.EqualFold(base, ".git") {
		return "", fmt.Errorf("%s %w", name, ErrOutside)
	}
	return path.Join(dir, path.Base(name)), err
}

// IsDir reports whether a name leads to a folder.
func (t *Tree) IsDir(name string) bool {
	name, err := t.Resolve(name)
	return err == nil && t.isFolder(name)
}

// Taken reports whether anything has this name, even a broken link or a hidden file.
func (t *Tree) Taken(name string) bool {
	_, isLink := t.links[name]
	return isLink || t.regular[name] || t.has(name)
}

// Read returns a file's content, which the caller must not change.
func (t *Tree) Read(name string) ([]byte, error) {
	name, err := t.Resolve(name)
	if err != nil {
		return nil, err
	}
	if content, ok := t.edits[name]; ok {
		return content, nil
	}
	if content, ok := t.contents.Load(name); ok {
		return content.([]byte), nil
	}
	if info, err := t.root.Stat(name); err == nil && info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxFileSize>>20)
	}
	content, err := t.root.ReadFile(name)
	if err == nil {
		t.contents.Store(name, content)
	}
	return content, err
}

// List returns the paths of a folder's entries, in order. Links are listed whether or not they lead anywhere.
func (t *Tree) List(dir string) []string {
	resolved, err := t.Resolve(dir)
	if err != nil {
		return nil
	}
	var names []string
	for _, base := range t.children[resolved] {
		name := path.Join(resolved, base)
		if _, isLink := t.links[name]; isLink || t.has(name) {
			names = append(names, path.Join(dir, base))
		}
	}
	for name := range t.edits {
		for name != "." && path.Dir(name) != resolved {
			name = path.Dir(name)
		}
		if name != "." && t.has(name) {
			names = append(names, path.Join(dir, path.Base(name)))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Files returns the files below a folder, in order. It does not descend into linked folders, nor into those that enter rejects.
func (t *Tree) Files(dir string, enter func(dir string) bool) []string {
	resolved, err := t.Resolve(dir)
	if err != nil {
		return nil
	}
	var names []string
	for _, name := range t.List(resolved) {
		if !t.isFolder(name) {
			names = append(names, name)
		} else if enter == nil || enter(name) {
			names = append(names, t.Files(name, enter)...)
		}
	}
	return names
}

// Folders returns every folder but the root, in order.
func (t *Tree) Folders() []string {
	dirs := slices.Collect(maps.Keys(t.children))
	for name := range t.edits {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool { return dir == "." })
}

// Named returns the paths on disk that end in a base name, shallow ones first.
func (t *Tree) Named(base string) []string {
	return slices.SortedStableFunc(slices.Values(t.named[base]), func(a, b string) int {
		return strings.Count(a, "/") - strings.Count(b, "/")
	})
}
