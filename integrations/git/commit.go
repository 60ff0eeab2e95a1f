package git

import (
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/writeback"
	"github.com/countersign/countersign/internal/writeback/snapshot"
)

// maxContent bounds the edited files that pass through the parent process to a host's API.
const maxContent = 4 << 20

// commit stores the base with these files changed. It edits tree objects, so every other entry stays
// exactly as it is and no link is followed.
func (c *clone) commit(files []writeback.File, about forge.Commit, by author) (string, error) {
	root, err := c.base.Root()
	if err != nil {
		return "", err
	}
	tree := root
	for _, file := range files {
		if tree, err = c.editTree(tree, strings.Split(file.Path, "/"), file); err != nil {
			return "", err
		}
	}
	who := object.Signature{Name: by.Name, Email: by.Email, When: about.Time.UTC()}
	commit := &object.Commit{Author: who, Committer: who, Message: about.Message, TreeHash: tree, ParentHashes: []plumbing.Hash{c.base.Commit}}
	if by.Key != "" {
		if err := by.sign(commit); err != nil {
			return "", err
		}
	}
	c.content.Parent, c.content.ParentTree, c.content.Tree, c.content.Message = c.base.Commit.String(), root.String(), tree.String(), about.Message
	hash, err := c.store(commit)
	return hash.String(), err
}

// forHost returns the commit that was made, for a host that makes it again.
func (c *clone) forHost() (*forge.Content, error) {
	size := 0
	for _, file := range c.content.Files {
		size += len(file.Text)
	}
	if size > maxContent {
		return nil, refused("The edited files are larger than %d MiB, the limit for a commit that the host signs.", maxContent>>20)
	}
	return &c.content, nil
}

// editTree returns the tree with the file changed. The zero hash stands for no tree.
func (c *clone) editTree(hash plumbing.Hash, segments []string, file writeback.File) (plumbing.Hash, error) {
	if !snapshot.PlainName(segments[0]) {
		return hash, refused("%q is not a path inside the repository.", file.Path)
	}
	entries, err := c.entries(hash)
	if err != nil {
		return hash, err
	}
	entry := object.TreeEntry{Name: segments[0], Mode: filemode.Dir}
	if len(segments) == 1 {
		entry.Mode = filemode.Regular
	}
	if i := slices.IndexFunc(entries, func(e object.TreeEntry) bool { return e.Name == entry.Name }); i >= 0 {
		entry = entries[i]
		entries = slices.Delete(entries, i, i+1)
	}
	switch {
	case len(segments) > 1 && entry.Mode == filemode.Dir:
		entry.Hash, err = c.editTree(entry.Hash, segments[1:], file)
	case len(segments) == 1 && (entry.Mode.IsRegular() || entry.Mode == filemode.Executable):
		entry.Hash, err = c.editBlob(entry.Hash, file)
		edited := forge.File{Path: file.Path, Text: file.After}
		if file.After != nil {
			edited.Mode = strconv.FormatUint(uint64(entry.Mode), 8)
		}
		c.content.Files = append(c.content.Files, edited)
	default:
		err = refused("%s is, or lies in, a symbolic link or a submodule, or is no plain file.", file.Path)
	}
	if !entry.Hash.IsZero() {
		entries = append(entries, entry)
	}
	if err != nil || len(entries) == 0 {
		return plumbing.ZeroHash, err
	}
	sort.Sort(object.TreeEntrySorter(entries))
	return c.store(&object.Tree{Entries: entries})
}

// entries returns what a tree holds. It is one of the base, or one that the edit of an earlier file made.
func (c *clone) entries(hash plumbing.Hash) ([]object.TreeEntry, error) {
	if hash.IsZero() {
		return nil, nil
	}
	if tree, err := object.GetTree(c.made, hash); err == nil {
		return tree.Entries, nil
	}
	return c.base.Entries(hash)
}

func (c *clone) editBlob(old plumbing.Hash, file writeback.File) (plumbing.Hash, error) {
	if isNew := old.IsZero() && len(file.Before) == 0; !isNew && old != plumbing.ComputeHash(plumbing.BlobObject, file.Before) {
		return old, refused("%s in Git is not the text that was rendered.", file.Path)
	}
	if file.After == nil {
		return plumbing.ZeroHash, nil
	}
	blob := &plumbing.MemoryObject{}
	blob.SetType(plumbing.BlobObject)
	if _, err := blob.Write(file.After); err != nil {
		return old, err
	}
	return c.made.SetEncodedObject(blob)
}

func (c *clone) store(o object.Object) (plumbing.Hash, error) {
	encoded := &plumbing.MemoryObject{}
	if err := o.Encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	return c.made.SetEncodedObject(encoded)
}
