package references

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// A build may patch an owner before it is applied. Without building, nobody knows which patches apply in which
// order, so an owner is taken to have every value that it or any patch that may be for it gives a key.

// anything stands for a value that cannot be told.
const anything = "${}"

var (
	ownerKinds = []string{"Application", "ApplicationSet", "Kustomization", "HelmRelease", "RootSync", "RepoSync"}
	ownerKind  = regexp.MustCompile(`kind"?: *["']?(` + strings.Join(ownerKinds, "|") + `)`)
)

// settings are the strings of an object, by the last name on the way to each.
type settings map[string][]string

func (s settings) add(key string, value any) {
	key = key[strings.LastIndex(key, ".")+1:]
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for inner, member := range value {
			if inner != "patches" { // They are for other objects.
				s.add(inner, member)
			}
		}
		if key == "substituteFrom" {
			s.add(key, value["name"])
		}
		if key == "git" && value["files"] != nil || key == "plugin" {
			s.add(opaque, anything)
		}
	case []any:
		for _, item := range value {
			s.add(key, item)
		}
	default:
		text := fmt.Sprint(value)
		if key == "templatePatch" || key == "elementsYaml" || key == "values" && strings.Contains(text, "repoURL") {
			s.addTemplate(text)
		} else if !slices.Contains(s[key], text) {
			s[key] = append(s[key], text)
		}
	}
}

// opaque is the key that marks an ApplicationSet whose parameters come from elsewhere.
const opaque = "parameters from elsewhere"

var pathKey = regexp.MustCompile(`path|[vV]alues?Files|sources?:|elements|toYaml|toJson`)

// addTemplate reads text that becomes settings only once it is evaluated.
func (s settings) addTemplate(text string) {
	if documents, err := yamledit.Documents([]byte(text)); err == nil && !strings.Contains(text, "{{") {
		s.add("", documents)
	} else if s.add(opaque, anything); pathKey.MatchString(text) {
		s.add("path", anything)
	}
}

// addOperation reads one operation of a JSON Patch.
func (s settings) addOperation(operation any) {
	at := slices.DeleteFunc(fieldpath.Split(render.Text(operation, "path")), func(segment string) bool {
		_, notIndex := strconv.Atoi(segment)
		return notIndex == nil || segment == "-"
	})
	if len(at) == 0 {
		return
	}
	switch key := at[len(at)-1]; render.Text(operation, "op") {
	case "add", "replace":
		s.add(key, render.Map(operation)["value"])
	case "remove":
		s.add(key, "")
	case "copy", "move":
		s.add(key, anything)
	}
}

// target is what a patch is for, as Kustomize's patterns. An empty one matches all.
type target struct{ kind, name string }

func (t target) matchesKind(kind string) bool { return t.kind == "" || matchesWhole(t.kind, kind) }

// matches allows for a prefix or a suffix that an inner build has put around the name.
func (t target) matches(kind, name string) bool {
	return t.matchesKind(kind) && (t.name == "" || strings.Contains(t.name, name) || strings.Contains(name, t.name) || regexp.QuoteMeta(t.name) != t.name)
}

func matchesWhole(pattern, text string) bool {
	if regexp.QuoteMeta(pattern) == pattern {
		return pattern == text
	}
	matched, _ := regexp.MatchString("^(?:"+pattern+")$", text)
	return matched
}

// amendment is what one patch may say of owners.
type amendment struct {
	target   target
	settings settings
}

func (x *Index) amend(t target, documents []any) {
	for _, document := range documents {
		a := amendment{t, settings{}}
		if a.target == (target{}) && render.Map(document) != nil {
			a.target = target{render.Text(document, "kind"), render.Text(document, "metadata", "name")}
		}
		for _, operation := range render.List(document) {
			a.settings.addOperation(operation)
		}
		a.settings.add("", render.Map(document))
		x.amendments = append(x.amendments, a)
		x.Amend(document)
	}
}

// notePatch reads a patch, unless it cannot be for an owner. Its selector is nil if the patch names its own target.
func (x *Index) notePatch(selector *target, text []byte) {
	t := target{}
	if selector != nil {
		if t = *selector; t.kind == "" {
			t.kind = ".*"
		}
	}
	if id := fmt.Sprint(t, string(text)); !x.amended[id] && (selector == nil && mentionsTool(text) || selector != nil && slices.ContainsFunc(ownerKinds, t.matchesKind)) {
		x.amended[id] = true
		documents, _ := yamledit.Documents(text)
		x.amend(t, documents)
	}
}

func (x *Index) notePatches(dir string, k types.Kustomization) {
	for _, entry := range k.PatchesStrategicMerge { //nolint:staticcheck // Repositories still use it.
		x.notePatch(nil, x.fileOrText(dir, string(entry)))
	}
	for _, p := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Repositories still use it.
		text := []byte(p.Patch)
		if p.Path != "" {
			text, _ = x.tree.Read(path.Join(dir, p.Path))
		}
		if p.Target == nil {
			x.notePatch(nil, text)
		} else {
			x.notePatch(&target{p.Target.Kind, p.Target.Name}, text)
		}
	}
	for _, replacement := range k.Replacements {
		if replacement.Path != "" {
			documents, _ := yamledit.Documents(x.fileOrText(dir, replacement.Path))
			x.noteReplacements(documents)
		}
		for _, t := range replacement.Targets {
			if t != nil && t.Select != nil {
				x.noteReplacement(target{t.Select.Kind, t.Select.Name}, t.FieldPaths)
			}
		}
	}
}

// noteReplacements finds the targets of replacements anywhere in a value.
func (x *Index) noteReplacements(value any) {
	var fields []string
	for _, field := range render.List(value, "fieldPaths") {
		fields = append(fields, render.Text(field))
	}
	x.noteReplacement(target{render.Text(value, "select", "kind"), render.Text(value, "select", "name")}, fields)
	for _, item := range render.List(value) {
		x.noteReplacements(item)
	}
	for _, member := range render.Map(value) {
		x.noteReplacements(member)
	}
}

func (x *Index) noteReplacement(t target, fields []string) {
	for _, field := range fields {
		a := amendment{t, settings{}}
		a.settings.addOperation(map[string]any{"op": "copy", "path": "/" + strings.ReplaceAll(field, ".", "/")})
		x.amendments = append(x.amendments, a)
	}
}

// notePlugins reads the configuration of built-in transformers.
func (x *Index) notePlugins(dir string, configs []any) {
	x.noteReplacements(configs)
	x.Amend(configs)
	for _, config := range configs {
		for _, file := range render.PluginReferences(config) {
			x.notePatch(selectorOf(config), x.fileOrText(dir, file))
		}
	}
}

// Amend takes note of the patches that an owner holds for the objects that it applies.
func (x *Index) Amend(value any) {
	if text := render.Text(value, "patch"); text != "" {
		x.notePatch(selectorOf(value), []byte(text))
	}
	for _, item := range render.List(value) {
		x.Amend(item)
	}
	for key, member := range render.Map(value) {
		if key != "values" && key != "valuesObject" && key != "status" && key != "postRenderers" {
			x.Amend(member)
		}
	}
}

func selectorOf(entry any) *target {
	if render.Map(entry, "target") == nil {
		return nil
	}
	return &target{render.Text(entry, "target", "kind"), render.Text(entry, "target", "name")}
}

// settingsOf returns every value that each key of a declaration may have once it is applied.
func (x *Index) settingsOf(d *Declaration) settings {
	if d.settings == nil {
		d.settings = settings{}
		d.settings.add("", d.Object)
	}
	kind, name := d.GetKind(), d.GetName()
	for ; d.seen < len(x.amendments); d.seen++ {
		if a := x.amendments[d.seen]; kind != "" && a.target.matches(kind, name) {
			for key, values := range a.settings {
				for _, value := range values {
					d.settings.add(key, value)
				}
			}
			d.patterns = nil
		}
	}
	return d.settings
}

// Variables returns the names that a declaration may take Flux's variables from.
func (x *Index) Variables(d *Declaration) []string { return x.settingsOf(d)["substituteFrom"] }

// Listed reports whether a declaration names a file among its value files, by its path from the root.
func (x *Index) Listed(file string) bool {
	if x.listed == nil {
		x.listed = Set{}
		for _, d := range x.Declarations {
			for _, entry := range x.settingsOf(d)["valueFiles"] {
				x.listed[tail(sourceRef.ReplaceAllString(entry, ""))] = true
			}
		}
	}
	return x.listed[file] && path.Dir(file) != "."
}

// Naming returns the declarations that may refer to an object by a name.
func (x *Index) Naming(name string) []*Declaration {
	return slices.DeleteFunc(slices.Clone(x.Declarations), func(d *Declaration) bool {
		return !slices.ContainsFunc(x.settingsOf(d)["name"], func(own string) bool { return own == name || strings.Contains(own, "${") })
	})
}
