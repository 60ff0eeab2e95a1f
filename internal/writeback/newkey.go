package writeback

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// Where others use a chart too, its template cannot spell out one owner's value. It can read a new key,
// which leaves it as it was for those who do not set that.

// slot marks where the new key is read, until the template's actions are back.
const slot = "countersign-slot"

var (
	slotLine   = regexp.MustCompile(`(?m)^( *)(.*?)(: |- )` + slot + `(\r?)$`)
	identifier = regexp.MustCompile(`^[a-zA-Z]\w*$`)
)

// newKey is a way for a template to take a change from a key.
type newKey struct {
	name  string
	value any
	// at is where the slot goes.
	at []string
	// literal is what the template spells out there today, and joins is set if the key adds to a map or list.
	literal any
	joins   bool
}

// newKeyCandidates adds a key to the target's template, and sets it in each place that keeps the owner's values.
func (p *planner) newKeyCandidates(changes []yamledit.Change) (candidates []candidate) {
	name, content := p.templateFile()
	release := p.object.Source.Release
	if name == "" || len(changes) != 1 || changes[0].Remove || release.Unread != "" || p.depth > 0 {
		return nil
	}
	t, c := maskTemplate(content), changes[0]
	c.Path = p.positions(c.Path)
	layers, _ := p.valueLayers(release, p.options())
	values, _ := yamledit.Documents([]byte(t.text))
	for i, document := range values {
		if render.Text(document, "kind") != p.target.Kind || !spelledOut(document, []yamledit.Change{c}) {
			continue
		}
		key := keyFor(document, c)
		key.name = unusedKey(release, key.name)
		marked, ok := t.apply(i, []yamledit.Change{{Path: key.at, Value: slot}})
		if edited := key.fill(marked); ok && identifier.MatchString(key.name) && !strings.Contains(edited, slot) {
			for _, candidate := range placeValues(p.options(), layers, nil, []yamledit.Change{{Path: []string{key.name}, Value: key.value, Comment: c.Comment}}) {
				candidate.template = &File{Path: name, After: []byte(edited)}
				candidates = append(candidates, candidate)
			}
		}
	}
	return candidates
}

// keyFor names the key as charts commonly do, and finds the first part of a change that a template lacks.
func keyFor(document any, c yamledit.Change) newKey {
	n := 0
	for n < len(c.Path)-1 && (goal{path: c.Path[:n+1]}).in(document) != nil {
		n++
	}
	key := newKey{name: c.Path[n], at: c.Path[:n+1], literal: goal{path: c.Path[:n+1]}.in(document)}
	key.value, _ = yamledit.Change{Path: c.Path[n+1:], Value: c.Value}.On(nil)
	switch parent := c.Path[max(n-1, 0)]; {
	case c.Path[n] == yamledit.End:
		key.name, key.value, key.joins = "extra"+capital(parent), []any{key.value}, true
	case key.literal == nil && (parent == "labels" || parent == "annotations"):
		key.name, key.value, key.joins = parent, map[string]any{c.Path[n]: key.value}, true
	case n > 0 && (parent == "limits" || parent == "requests"):
		key.name += capital(strings.TrimSuffix(parent, "s"))
	}
	if slices.Contains(c.Path, "template") && (key.name == "labels" || key.name == "annotations") {
		key.name = "pod" + capital(key.name)
	}
	return key
}

func capital(word string) string {
	return strings.ToUpper(word[:min(1, len(word))]) + word[min(1, len(word)):]
}

// unusedKey returns a name that is new to a chart, or "".
func unusedKey(release *render.Release, name string) string {
	keys := valueKeys(release)
	for _, name := range []string{name, name + "Override"} {
		if !slices.ContainsFunc(keys, func(key []string) bool { return key[0] == name }) {
			return name
		}
	}
	return ""
}

// fill puts the actions that read the key in the slot's place. A slot that is not on a line of its own stays.
func (k newKey) fill(template string) string {
	reference := "$.Values." + k.name
	if k.literal != nil {
		literal, _ := json.Marshal(k.literal)
		if render.Map(k.literal) != nil || render.List(k.literal) != nil {
			return template
		}
		action := fmt.Sprintf("{{ %s | default %s | toJson }}", reference, literal)
		return strings.NewReplacer(`"`+slot+`"`, action, "'"+slot+"'", action, slot, action).Replace(template)
	}
	return slotLine.ReplaceAllStringFunc(template, func(line string) string {
		parts := slotLine.FindStringSubmatch(line)
		margin, field, end := parts[1], parts[2], parts[4]
		body := []string{field + ": {{ toJson . }}"}
		if k.joins {
			body = []string{fmt.Sprintf("{{- toYaml . | nindent %d }}", len(margin))}
		} else if render.Map(k.value) != nil || render.List(k.value) != nil {
			body = []string{field + ":", fmt.Sprintf("  {{- toYaml . | nindent %d }}", len(margin)+2)}
		}
		lines := slices.Concat([]string{"{{- with " + reference + " }}"}, body, []string{"{{- end }}"})
		return margin + strings.Join(lines, end+"\n"+margin) + end
	})
}
