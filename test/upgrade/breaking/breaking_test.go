package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"testing"
)

func TestOnlyWhatAnImporterMeetsBreaks(t *testing.T) {
	exposed := map[string]bool{module + "/internal/forge.Job": true}
	for change, want := range map[string]bool{
		"- ./approvals.ActionDigest: removed":                     true,
		"- ./internal/forge.Job.Base: removed":                    true,
		"- ./internal/forge.(*Job).Run: removed":                  true,
		"- ./internal/forge.JobList: removed":                     false,
		"- ./internal/writeback/render.Job.Base: removed":         false,
		"- ./test/sandbox.Build: removed":                         false,
		"- sync.(*Mutex).Lock, method set of *Job: removed":       true,
		"- ./internal/forge.Job.Run, method set of Plan: removed": false,
		"- package " + module + "/integrations/flux: removed":     true,
		"- package " + module + "/internal/text/glyph: removed":   false,
		"- package " + module + "/test/demo: removed":             false,
		"a line of a form that is not known":                      true,
	} {
		if got := breaks(change, exposed); got != want {
			t.Errorf("breaks(%q) = %t", change, got)
		}
	}
}

func TestTypesAreExposedThroughExportedMembersAlone(t *testing.T) {
	const source = `package p
type (
	Gate struct { Log *log; secret hidden; base }
	log struct { Next *log; Box box[item] }
	base interface { Get() map[key][]value }
	box[T any] struct{}
	item int; key int; value int; option int; result int; hidden int; unused int
)
func (*log) Append(option) (chan result, error) { return nil, nil }
func (*log) flush(hidden) {}
`
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", source, 0)
	if err != nil {
		t.Fatal(err)
	}
	p, err := new(types.Config).Check(module+"/p", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, name := range []string{"Gate", "base", "box", "item", "key", "log", "option", "result", "value"} {
		want = append(want, p.Path()+"."+name)
	}
	if got := slices.Sorted(maps.Keys(exposedTypes([]*types.Package{p}))); !slices.Equal(got, want) {
		t.Errorf("exposed %v, want %v", got, want)
	}
}
