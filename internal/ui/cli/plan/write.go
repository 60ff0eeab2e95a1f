package plan

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/countersign/countersign/internal/writeback"
)

// write edits a checkout. Every file is written beside its place first, so a full disk changes none.
func write(dir string, files []writeback.File) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	suffix := "." + rand.Text()[:8] + ".tmp"
	defer func() {
		for _, file := range files {
			_ = root.Remove(file.Path + suffix) // It is gone unless a step failed.
		}
	}()
	for _, file := range files {
		if err := stage(root, file, file.Path+suffix); err != nil {
			return fmt.Errorf("nothing was written: %w", err)
		}
	}
	for _, file := range files {
		if err := root.Rename(file.Path+suffix, file.Path); err != nil {
			return fmt.Errorf("the edit is only partly written: %w", err)
		}
	}
	return nil
}

func stage(root *os.Root, file writeback.File, name string) error {
	now, err := root.ReadFile(file.Path)
	if file.Before == nil && errors.Is(err, fs.ErrNotExist) {
		return errors.Join(root.MkdirAll(path.Dir(name), 0o777), root.WriteFile(name, file.After, 0o666))
	}
	if err != nil || file.Before == nil || !bytes.Equal(now, file.Before) {
		return errors.Join(fmt.Errorf("%s changed while the edit was planned", file.Path), err)
	}
	info, err := root.Stat(file.Path)
	if err != nil {
		return err
	}
	return errors.Join(root.WriteFile(name, file.After, info.Mode().Perm()), root.Chmod(name, info.Mode().Perm()))
}
