package git

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	// blockSize is what each entry counts for besides its content, so that empty files cannot fill a disk.
	blockSize   = 4 << 10
	maxLinkSize = 4 << 10
)

// exporter writes a tree to disk, with no filters, no submodules and nothing executable.
type exporter struct {
	root        *os.Root
	used, limit int64
}

// checkout writes the base commit's files into a new folder below parent.
func (c *clone) checkout(parent string, limit int64) (dir string, err error) {
	tree, err := c.base.Tree()
	if err != nil {
		return "", err
	}
	if dir, err = os.MkdirTemp(parent, "files"); err != nil {
		return "", err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	return dir, (&exporter{root: root, limit: limit}).folder(".", tree, c)
}

func (e *exporter) folder(dir string, tree *object.Tree, from *clone) error {
	for _, entry := range tree.Entries {
		name := path.Join(dir, entry.Name)
		if !plainName(entry.Name) {
			return refused("The repository has an entry named %q in %s, which Git itself would not check out.", entry.Name, dir)
		}
		// Each entry is created exclusively, so a second one of the same name never writes through a link.
		if err := e.entry(name, entry, from); errors.Is(err, fs.ErrExist) {
			return refused("The repository has two entries named %s.", name)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) entry(name string, entry object.TreeEntry, from *clone) error {
	if err := e.count(blockSize); err != nil || entry.Mode == filemode.Submodule {
		return err
	}
	if entry.Mode == filemode.Dir {
		tree, err := from.repository.TreeObject(entry.Hash)
		if err != nil {
			return err
		}
		if err := e.root.Mkdir(name, 0o700); err != nil {
			return err
		}
		return e.folder(name, tree, from)
	}
	blob, err := from.repository.BlobObject(entry.Hash)
	if err != nil {
		return err
	}
	if err := e.count(blob.Size); err != nil {
		return err
	}
	content, err := blob.Reader()
	if err != nil {
		return err
	}
	defer content.Close()
	if entry.Mode == filemode.Symlink {
		target, err := io.ReadAll(io.LimitReader(content, maxLinkSize))
		if err != nil {
			return err
		}
		return e.root.Symlink(string(target), name)
	}
	file, err := e.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func (e *exporter) count(size int64) error {
	if e.used += size; e.used > e.limit {
		return tooLarge(e.limit)
	}
	return nil
}

func plainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.EqualFold(name, ".git") && !strings.Contains(name, "/")
}
