package tiers

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// withoutLogic gives the reason for each package that needs no test of its own.
var withoutLogic = map[string]string{
	"cmd/sandbox": "it only passes flags to test/sandbox",
}

var (
	repository = os.DirFS("../..")
	testName   = regexp.MustCompile(`(?m)^func (Test\w+)\(\w+ \*testing\.T\)`)
)

func TestEveryPackageHasAFastTest(t *testing.T) {
	packages := productPackages(t)
	for dir := range withoutLogic {
		if !slices.Contains(packages, dir) {
			t.Errorf("%s is exempt, but there is no such package", dir)
		}
	}
	for _, dir := range packages {
		if withoutLogic[dir] == "" && !hasFastTest(t, dir) {
			t.Errorf("make test-fast runs no test in %s: test its decisions without an API server", dir)
		}
	}
}

func productPackages(t *testing.T) []string {
	var dirs []string
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (name == "test" || name == "bin" || entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go"):
			dirs = append(dirs, path.Dir(name))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func hasFastTest(t *testing.T, dir string) bool {
	files, err := fs.Glob(repository, dir+"/*_test.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		source, err := fs.ReadFile(repository, file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range testName.FindAllStringSubmatch(string(source), -1) {
			if !strings.HasPrefix(match[1], "TestSlow") {
				return true
			}
		}
	}
	return false
}
