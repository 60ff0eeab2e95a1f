// Package cache keeps downloads on disk, for processes that run side by side and may be killed at any moment.
//
// It needs no locks. An entry is one file that gets its name only once it is whole, never changes, and ends in
// a checksum. A process holds the entries that it uses open, so an eviction takes nothing from it.
package cache

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const suffix = ".entry"

// Cache is a folder of entries. The zero value keeps nothing.
type Cache struct {
	// Dir must be on the file system of the temporary folder, where entries are written.
	Dir string
	// Size is the most bytes that the entries may take together.
	Size int64
}

// At makes a cache's folder if there is none. A size of zero gives a cache that keeps nothing.
func At(dir string, size int64) (Cache, error) {
	if size == 0 {
		return Cache{}, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Cache{}, err
	}
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return Cache{}, fmt.Errorf("%s is not a plain folder", dir)
	}
	// This fails for a folder of another user, who could put entries there.
	return Cache{Dir: dir, Size: size}, os.Chmod(dir, 0o700)
}

// Key names an entry. Those of one group are versions of the same thing.
type Key struct{ Group, Name string }

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

func (c Cache) path(key Key) string {
	return filepath.Join(c.Dir, digest(key.Group)+"-"+digest(key.Name)+suffix)
}

// Entry is an open entry.
type Entry struct {
	*io.SectionReader
	io.Closer
}

// Open returns an entry and marks it as used, or returns nil if it is missing or damaged.
func (c Cache) Open(key Key) *Entry {
	if c.Dir == "" {
		return nil
	}
	entry := open(c.path(key))
	if entry != nil {
		touch(c.path(key))
	}
	return entry
}

// touch fails only if the entry has been evicted meanwhile.
func touch(name string) { _ = os.Chtimes(name, time.Time{}, time.Now()) }

// Latest returns the sound entry of a group that was used last, or nil.
func (c Cache) Latest(group string) *Entry {
	prefix := digest(group)
	for _, info := range c.list() {
		if strings.HasPrefix(info.Name(), prefix) {
			if entry := open(filepath.Join(c.Dir, info.Name())); entry != nil {
				return entry
			}
		}
	}
	return nil
}

func open(name string) *Entry {
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	if info, err := file.Stat(); err == nil && info.Size() >= sha256.Size {
		size, sum, stored := info.Size()-sha256.Size, sha256.New(), make([]byte, sha256.Size)
		_, errContent := io.CopyN(sum, file, size)
		_, errSum := io.ReadFull(file, stored)
		if errContent == nil && errSum == nil && bytes.Equal(sum.Sum(nil), stored) {
			return &Entry{io.NewSectionReader(file, 0, size), file}
		}
	}
	_ = file.Close()
	return nil
}

// list returns the entries, from the one that was used last.
func (c Cache) list() (infos []fs.FileInfo) {
	entries, _ := os.ReadDir(c.Dir) // A cache that cannot be read is an empty one.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), suffix) {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return infos
}

// trim evicts the entries that were used least recently, until the rest fit a size.
func (c Cache) trim(size int64) {
	for _, info := range c.list() {
		if size -= info.Size(); size < 0 {
			_ = os.Remove(filepath.Join(c.Dir, info.Name())) // Another process may have been first.
		}
	}
}

// Draft is an entry that is being written. What it holds so far can be read.
type Draft struct {
	cache  Cache
	file   *os.File
	buffer *bufio.Writer
	sum    hash.Hash
}

// Create starts an entry in the temporary folder.
func (c Cache) Create() (*Draft, error) {
	file, err := os.CreateTemp("", "countersign-download-")
	if err != nil {
		return nil, fmt.Errorf("making room for a download (set TMPDIR to a writable folder): %w", err)
	}
	if c.Dir == "" {
		_ = os.Remove(file.Name()) // It will need no name, and so a kill leaves nothing.
	}
	return &Draft{cache: c, file: file, buffer: bufio.NewWriterSize(file, 256<<10), sum: sha256.New()}, nil
}

func (d *Draft) Write(p []byte) (int, error) { return io.MultiWriter(d.buffer, d.sum).Write(p) }

// ReadAt implements io.ReaderAt. It is safe for concurrent use once nothing more is written.
func (d *Draft) ReadAt(p []byte, offset int64) (int, error) {
	if err := d.buffer.Flush(); err != nil {
		return 0, err
	}
	return d.file.ReadAt(p, offset)
}

// Keep puts the draft into the cache if it can. Either way the draft can be read until it is closed.
func (d *Draft) Keep(key Key) error {
	_, err := d.buffer.Write(d.sum.Sum(nil))
	if err = errors.Join(err, d.buffer.Flush()); err != nil {
		return err
	}
	info, err := d.file.Stat()
	if err != nil || info.Size() > d.cache.Size {
		return err
	}
	d.cache.trim(d.cache.Size - info.Size())
	touch(d.file.Name()) // The time of a write comes from a coarser clock, and could seem older than a use before it.
	if os.Rename(d.file.Name(), d.cache.path(key)) == nil {
		d.cache.trim(d.cache.Size) // Another process may have counted on the same room.
	}
	return nil
}

// Close ends a draft, and drops it unless it was kept.
func (d *Draft) Close() error {
	defer os.Remove(d.file.Name())
	return d.file.Close()
}

// Get returns an entry's content, or nil.
func (c Cache) Get(key Key) []byte {
	entry := c.Open(key)
	if entry == nil {
		return nil
	}
	defer entry.Close()
	content := make([]byte, entry.Size())
	if _, err := io.ReadFull(entry, content); err != nil {
		return nil
	}
	return content
}

// Put keeps content if it can. The caller has it already, so a failure costs only a later download.
func (c Cache) Put(key Key, content []byte) {
	if c.Dir == "" {
		return
	}
	draft, err := c.Create()
	if err != nil {
		return
	}
	defer draft.Close()
	if _, err := draft.Write(content); err == nil {
		_ = draft.Keep(key)
	}
}
