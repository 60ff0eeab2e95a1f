// Command breaking reads apidiff's list of a module's incompatible changes, and fails on those that an importer would meet.
// It runs in the released source, from which it learns what internal types the public packages expose.
package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

const module = "github.com/countersign/countersign"

func main() {
	if err := check(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("The Go API is compatible with the release.")
}

func check() error {
	changes, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	packages, err := publicPackages()
	if err != nil {
		return err
	}
	exposed := exposedTypes(packages)
	var broken strings.Builder
	for change := range strings.Lines(string(changes)) {
		if breaks(change, exposed) {
			broken.WriteString(change)
		}
	}
	if broken.Len() > 0 {
		return fmt.Errorf("these changes break the released Go API:\n%sKeep each old name as it was, and add a new one beside it", &broken)
	}
	return nil
}

// private reports whether a package promises nothing. Those under test/ can be imported, but serve this repository's tests alone.
func private(path string) bool {
	return strings.HasPrefix(path, module+"/internal/") || strings.HasPrefix(path, module+"/test/")
}

var (
	packageChange = regexp.MustCompile(`^- package (\S+):`)
	// The type that had a promoted method is named without its package.
	promotedChange = regexp.MustCompile(`^- \S+, method set of \*?(\w+)`)
	// This is ./path.Name, ./path.Type.Member or ./path.(*Type).Method.
	nameChange = regexp.MustCompile(`^- \.(/[^.]+)\.(?:\(\*)?(\w+)`)
)

// breaks judges one line of apidiff's. A line that it cannot place counts as a break.
func breaks(change string, exposed map[string]bool) bool {
	if match := packageChange.FindStringSubmatch(change); match != nil {
		return !private(match[1])
	}
	if match := promotedChange.FindStringSubmatch(change); match != nil {
		return slices.ContainsFunc(slices.Collect(maps.Keys(exposed)), func(name string) bool { return strings.HasSuffix(name, "."+match[1]) })
	}
	if match := nameChange.FindStringSubmatch(change); match != nil {
		path, name := module+match[1], match[2]
		return !private(path) || exposed[path+"."+name]
	}
	return true
}
