package judge

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// copyClone copies a clone without its history, and without links that lead out of it.
func copyClone(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git":
			return nil
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, name), 0o755)
		case entry.Type().IsRegular():
			return copyFiles(from, to, []string{name})
		}
		link, err := os.Readlink(filepath.Join(from, name))
		if err != nil || filepath.IsAbs(link) || !filepath.IsLocal(filepath.Join(filepath.Dir(name), link)) {
			return err
		}
		return os.Symlink(link, filepath.Join(to, name))
	})
}

// copyFiles makes the named files of one folder what they are in another, which may be absent.
func copyFiles(from, to string, names []string) error {
	for _, name := range names {
		target := filepath.Join(to, name)
		content, err := os.ReadFile(filepath.Join(from, name))
		if errors.Is(err, fs.ErrNotExist) {
			err = os.RemoveAll(target)
		} else if err == nil {
			err = errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, content, 0o644))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stamps returns the size and time of each file, to learn what plan wrote without asking it.
func stamps(dir string) (map[string]string, error) {
	found := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			found[name] = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
		}
		return err
	})
	return found, err
}

func changedFiles(before, after map[string]string) []string {
	changed := map[string]bool{}
	for _, side := range []map[string]string{before, after} {
		for name := range side {
			if before[name] != after[name] {
				changed[name] = true
			}
		}
	}
	return sorted(changed)
}

func shellLine(words []string) string {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	return strings.Join(quoted, " ")
}
