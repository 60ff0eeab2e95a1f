package manual

import (
	"io/fs"
	"os"
	"regexp"
	"testing"
)

var (
	repository = os.DirFS("../..")
	fenced     = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")
)

// pages returns the text of each page of the manual by its path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		for _, name := range glob(t, pattern) {
			all[name] = read(t, name)
		}
	}
	return all
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	names, err := fs.Glob(repository, pattern)
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
