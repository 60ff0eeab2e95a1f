package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// existing returns what setup would write into dir, and is there already.
func existing(dir string) (names []string) {
	for _, f := range append(slices.Clone(fromTemplates), file{name: credentialsDir}) {
		if _, err := os.Lstat(filepath.Join(dir, f.name)); err == nil {
			names = append(names, f.name)
		}
	}
	return names
}

// change is a change to a folder that can be taken back.
type change struct {
	// undo is in the order of doing.
	undo []func() error
}

// write puts all files into dir or, if it fails, leaves dir as it was.
func write(dir string, files []file, replace bool) error {
	c := &change{}
	err := c.write(dir, files, replace)
	if err == nil {
		return nil
	}
	for _, undo := range slices.Backward(c.undo) {
		// Going on would delete the folder that holds the old files.
		if failed := undo(); failed != nil {
			return fmt.Errorf("%w; and %s could not be put back as it was: %w", err, dir, failed)
		}
	}
	return fmt.Errorf("nothing was written: %w", err)
}

func (c *change) write(dir string, files []file, replace bool) error {
	if err := c.mkdir(dir, 0o755); err != nil {
		return err
	}
	// Every file is written out before any is put in place, so a full disk replaces none.
	stage, err := os.MkdirTemp(dir, ".setup-")
	if err != nil {
		return err
	}
	c.undo = append(c.undo, func() error { return os.RemoveAll(stage) })
	for i, f := range files {
		if err := os.WriteFile(filepath.Join(stage, strconv.Itoa(i)), f.content, f.mode); err != nil {
			return err
		}
	}
	if err := c.mkdir(filepath.Join(dir, credentialsDir), 0o700); err != nil {
		return err
	}
	for i, f := range files {
		if err := c.place(filepath.Join(stage, strconv.Itoa(i)), filepath.Join(dir, f.name), replace); err != nil {
			return err
		}
	}
	return os.RemoveAll(stage)
}

// place moves a staged file to its path, and what was there to the stage.
func (c *change) place(staged, path string, replace bool) error {
	switch old, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case old.IsDir():
		return fmt.Errorf("%s is a folder: move it away", path)
	case !replace:
		return fmt.Errorf("%s exists: replace it with --force", path)
	default:
		if err := c.rename(path, staged+".old"); err != nil {
			return err
		}
	}
	return c.rename(staged, path)
}

func (c *change) rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	c.undo = append(c.undo, func() error { return os.Rename(to, from) })
	return nil
}

// mkdir makes a folder and those above it, if they are missing.
func (c *change) mkdir(dir string, mode fs.FileMode) error {
	dir = filepath.Clean(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := c.mkdir(filepath.Dir(dir), mode); err != nil {
		return err
	}
	if err := os.Mkdir(dir, mode); err != nil {
		return err
	}
	c.undo = append(c.undo, func() error { return os.Remove(dir) })
	return nil
}
