package writeback

import (
	"context"
	"slices"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// place is a value in a file or in the owner, possibly inside YAML that a string there holds.
type place struct {
	file      string // empty for the owner
	document  int
	encrypted bool
	embedding *embedding
	at        []string // within the document, or within the embedded one
	value     any
	missing   bool // set for a file that an edit would create
	alone     bool // set for the only item of a list
	// configMap is set for values that reach the owner through that ConfigMap.
	configMap *render.ValuesRef
}

// embedding is a string that holds YAML.
type embedding struct {
	at       []string
	text     string
	document int
}

// documents returns the places of a file. An empty file has one, and a broken file none.
func documents(tree *checkout.Tree, name string) (places []place) {
	name, err := tree.Resolve(name)
	if err != nil {
		return nil
	}
	content, err := tree.Read(name)
	if err != nil {
		return nil
	}
	values, err := yamledit.Documents(content)
	if err != nil {
		return nil
	}
	if len(values) == 0 {
		values = []any{nil}
	}
	// SOPS signs a file as a whole, so no document of it can be edited.
	encrypted := slices.ContainsFunc(values, func(value any) bool { return render.Text(value, "sops", "mac") != "" })
	for i, value := range values {
		places = append(places, place{file: name, document: i, encrypted: encrypted, value: value})
	}
	return places
}

func (p place) in(path ...string) place {
	p.at = slices.Concat(p.at, path)
	p.value, _ = yamledit.Get(p.value, path...)
	return p
}

func (p place) has(path []string) bool {
	_, ok := yamledit.Get(p.value, path...)
	return ok
}

func (p place) items() (places []place) {
	for i := range render.List(p.value) {
		item := p.in(index(i))
		item.alone = len(render.List(p.value)) == 1
		places = append(places, item)
	}
	return places
}

// embedded returns the documents of the YAML that a string holds.
func (p place) embedded() (places []place) {
	text := render.Text(p.value)
	values, _ := yamledit.Documents([]byte(text))
	if len(values) == 0 && text != "" {
		values = []any{nil}
	}
	for i, value := range values {
		places = append(places, place{file: p.file, document: p.document, encrypted: p.encrypted, embedding: &embedding{p.at, text, i}, value: value})
	}
	return places
}

func (p place) edit(changes ...yamledit.Change) candidate {
	c := candidate{place: p}
	for _, change := range changes {
		change.Path = slices.Concat(p.at, change.Path)
		c.changes = append(c.changes, change)
	}
	return c
}

func (p place) set(value any) candidate {
	return p.edit(yamledit.Change{Value: value, Remove: value == nil})
}

// candidate is an edit that may set a field. Only rendering tells.
type candidate struct {
	place
	changes []yamledit.Change
	// content replaces a file that is not YAML.
	content []byte
	// template is a chart's template that is edited too, to read the key that this edit sets.
	template *File
	// group is shared by candidates that render the same and differ only in where they are written. 0 is no group.
	group int
	// promising, if set, rules the candidate out more cheaply than a render.
	promising func(context.Context) bool
}

// outer returns the paths that change in the file's document or in the owner.
func (c candidate) outer() (paths [][]string) {
	if c.embedding != nil {
		return [][]string{c.embedding.at}
	}
	for _, change := range c.changes {
		paths = append(paths, change.Path)
	}
	return paths
}

// apply returns the tree and the owner after the edit.
func (c candidate) apply(tree *checkout.Tree, owner *user) (*checkout.Tree, *user, error) {
	if c.template != nil {
		tree = tree.With(c.template.Path, c.template.After)
	}
	if c.content != nil {
		return tree.With(c.file, c.content), owner, nil
	}
	changes := c.changes
	if e := c.embedding; e != nil {
		text, err := yamledit.Apply([]byte(e.text), e.document, changes...)
		if err != nil {
			return nil, nil, err
		}
		changes = []yamledit.Change{{Path: e.at, Value: string(text)}}
	}
	if c.file == "" {
		value, err := applyAll(owner.Object, changes)
		return tree, owner.with(render.Map(value)), err
	}
	content, err := tree.Read(c.file)
	if err == nil || c.missing {
		content, err = yamledit.Apply(content, c.document, changes...)
	}
	return tree.With(c.file, content), owner, err
}

func applyAll(value any, changes []yamledit.Change) (any, error) {
	var err error
	for _, change := range changes {
		if value, err = change.On(value); err != nil {
			return nil, err
		}
	}
	return value, nil
}
