package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// comment is a Go comment, split into its prose and controller-gen's markers.
type comment struct {
	text    string
	markers []string
}

// marker returns what follows the name in the first marker that begins with it.
func (c comment) marker(name string) (string, bool) {
	for _, m := range c.markers {
		if rest, ok := strings.CutPrefix(m, name); ok {
			return rest, true
		}
	}
	return "", false
}

func (c comment) has(name string) bool {
	_, ok := c.marker(name)
	return ok
}

// apiType is a struct, or another name for the Go type in underlying.
type apiType struct {
	comment
	underlying string
	fields     []field
}

// field is a member of a struct. An embedded struct has no name.
type field struct {
	comment
	name, goName, goType string
	required             bool
}

func readTypes(folder string) (map[string]apiType, error) {
	paths, err := filepath.Glob(filepath.Join(folder, "*.go"))
	if err != nil {
		return nil, err
	}
	all := map[string]apiType{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, declaration := range file.Decls {
			if d, ok := declaration.(*ast.GenDecl); ok && d.Tok == token.TYPE {
				spec := d.Specs[0].(*ast.TypeSpec)
				all[spec.Name.Name] = readType(spec.Type, readComment(d.Doc))
			}
		}
	}
	return all, nil
}

func readType(expression ast.Expr, doc comment) apiType {
	members, ok := expression.(*ast.StructType)
	if !ok {
		return apiType{comment: doc, underlying: types.ExprString(expression)}
	}
	t := apiType{comment: doc}
	for _, member := range members.Fields.List {
		if member.Tag == nil {
			continue
		}
		tag := strings.Split(reflect.StructTag(strings.Trim(member.Tag.Value, "`")).Get("json"), ",")
		f := field{comment: readComment(member.Doc), name: tag[0], goType: strings.ReplaceAll(types.ExprString(member.Type), "*", "")}
		f.required = f.has("required") || !f.has("optional") && !slices.Contains(tag[1:], "omitempty")
		if len(member.Names) > 0 {
			f.goName = member.Names[0].Name
		}
		if f.goType != "metav1.TypeMeta" && f.goType != "metav1.ObjectMeta" {
			t.fields = append(t.fields, f)
		}
	}
	return t
}

func readComment(group *ast.CommentGroup) comment {
	var c comment
	var words []string
	for line := range strings.Lines(group.Text()) {
		if marker, ok := strings.CutPrefix(strings.TrimSpace(line), "+"); ok {
			c.markers = append(c.markers, marker)
		} else {
			words = append(words, strings.Fields(line)...)
		}
	}
	c.text = strings.Join(words, " ")
	return c
}
