package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
)

// publicPackages loads the public packages of the module in the working folder, as the compiler has described them.
func publicPackages() ([]*types.Package, error) {
	list := exec.Command("go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}", "./...")
	list.Stderr = os.Stderr
	output, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("listing the released packages: %w", err)
	}
	var packages []*types.Package
	for line := range strings.Lines(string(output)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		if private(path) {
			continue
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(file) }
		loaded, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
		if err != nil {
			return nil, err
		}
		packages = append(packages, loaded)
	}
	return packages, nil
}

// planner begins the names of types that promise nothing: a job carries its request from the controller to the worker unread.
const planner = module + "/internal/writeback."

// exposedTypes returns path.Name for each of the module's types that an importer of the packages can get hold of.
// Go forbids importing an internal package, but not using the fields and methods of a value that came from one.
func exposedTypes(packages []*types.Package) map[string]bool {
	exposed := map[string]bool{}
	var queue []types.Type
	for _, p := range packages {
		for _, name := range p.Scope().Names() {
			if token.IsExported(name) {
				queue = append(queue, p.Scope().Lookup(name).Type())
			}
		}
	}
	for i := 0; i < len(queue); i++ {
		t := types.Unalias(queue[i])
		if named, ok := t.(*types.Named); ok {
			for argument := range named.TypeArgs().Types() {
				queue = append(queue, argument)
			}
			name, _, _ := strings.Cut(named.String(), "[")
			if exposed[name] || !strings.HasPrefix(name, module+"/") || strings.HasPrefix(name, planner) {
				continue
			}
			exposed[name] = true
		}
		queue = append(queue, parts(t)...)
	}
	return exposed
}

// parts returns the types that a value leads to in one step.
func parts(t types.Type) (next []types.Type) {
	switch t := t.(type) {
	case *types.Named:
		next = append(next, t.Underlying())
		for method := range t.Methods() {
			if method.Exported() {
				next = append(next, method.Type())
			}
		}
	case *types.Struct:
		for field := range t.Fields() {
			if field.Exported() || field.Embedded() {
				next = append(next, field.Type())
			}
		}
	case *types.Interface:
		for method := range t.Methods() {
			next = append(next, method.Type())
		}
	case *types.Signature:
		next = append(next, t.Params(), t.Results())
	case *types.Tuple:
		for variable := range t.Variables() {
			next = append(next, variable.Type())
		}
	case *types.Map:
		next = append(next, t.Key(), t.Elem())
	case interface{ Elem() types.Type }:
		next = append(next, t.Elem())
	}
	return next
}
