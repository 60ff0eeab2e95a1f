package writeback

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/trace"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// Where others use a template too, or a key feeds more than the field, the template can read a new key,
// which leaves it as it was for those who do not set that.

// maxNewKeys bounds the edits of templates that are probed.
const maxNewKeys = 12

// hook is a way for a template to take the field from a new key.
type hook struct {
	source
	place *trace.Place
	name  string
	value any
	// overrides is set if the key takes the place of an action's result.
	overrides bool
	splices   func(reference) []splice
}

// newKeyCandidates adds a key to a template of the checkout, and sets it in each place that keeps the owner's values.
func (p *planner) newKeyCandidates(s *search) (candidates []candidate) {
	if len(s.changes) == 0 || slices.ContainsFunc(s.changes, func(c yamledit.Change) bool { return c.Remove }) {
		return nil
	}
	hooks := slices.Concat(p.forks(s), p.valueHooks(s))
	if added, joins := p.additionHooks(s); joins {
		hooks = slices.Concat(added, hooks)
	} else {
		hooks = slices.Concat(hooks, added)
	}
	// An image, or a child's value, that had a key of its own would no longer follow the one that releases set.
	supply := once(s.supply)
	cutsOff := p.depth > 0 || slices.Contains(s.path, "image")
	if hooks == nil {
		return nil
	}
	assigning, count := p.assigner(s, p.options()), 0
	for _, h := range hooks {
		for _, ref := range p.references(s, h) {
			if count++; count > maxNewKeys {
				return candidates
			}
			text := h.edited(h.splices(ref)...)
			assignment := s.whole([]yamledit.Change{{Path: append(slices.Clip(ref.Key), ref.name), Value: h.value}})
			promising := once(func(ctx context.Context) bool {
				needed := supply(ctx) == noKey || supply(ctx) == sharedKey && (!h.overrides || !cutsOff)
				return needed && s.probe(ctx, assignment, map[string]string{h.source.name: text}) == exact
			})
			for _, c := range assigning(assignment, maxProbes+count, promising) {
				c.template = new(p.fileOf(h.source, text))
				candidates = append(candidates, c)
			}
		}
	}
	return candidates
}

// forks put a new key before one that may set the field, where the template reads that for the field.
func (p *planner) forks(s *search) (hooks []hook) {
	for _, g := range s.guesses[:min(len(s.guesses), 3)] {
		changed, _ := applyAll(s.values, g.changes)
		value := goal{path: g.key.path}.in(changed)
		named := slices.ContainsFunc(s.path, func(field string) bool { return kinship(g.key.name(), field) > 0 })
		if g.key.inFile() || len(g.key.path) == 0 || g.key.distance > 0 && (!named || !isEmpty(g.key.value)) || yamledit.Equal(value, g.key.value) {
			continue
		}
		name := g.key.name()
		if scalar(value) != nil && !slices.Contains(s.path, "image") {
			name = keyName(s.path)
		}
		read, found := s.nearestRead(g.key)
		if src, ok := p.sourceOf(s, read.Place); found && ok {
			hooks = append(hooks, hook{src, read.Place, name, value, true, func(ref reference) (splices []splice) {
				for _, use := range read.Operand.Uses {
					text := ref.or(read.Operand.Text, value)
					if !use.Alone {
						text = "(" + text + ")"
					}
					splices = append(splices, splice{use.Offset, use.Offset + len(read.Operand.Text), text})
				}
				return splices
			}})
		}
	}
	return hooks
}

// nearestRead returns where a template names a key for the field. What is only tested, far from it, does not count.
func (s *search) nearestRead(k key) (nearest trace.Read, found bool) {
	for _, l := range slices.Backward(s.around[max(len(s.around)-4, 0):]) {
		for _, read := range k.reads {
			if read.Operand != nil && !strings.HasSuffix(read.Operand.Text, ".Values") && l.touches(read) && (!found || nearest.From < l.from && read.From >= l.from) {
				nearest, found = read, true
			}
		}
		if found {
			break
		}
	}
	return nearest, found
}

// valueHooks override a value that stands on the line of its key.
func (p *planner) valueHooks(s *search) []hook {
	depth := len(s.around) - 1
	for depth > 0 && s.around[depth-1].from == s.around[depth].from && s.around[depth-1].isFlow() {
		depth--
	}
	if depth < 1 || len(s.around[depth].node.Content) > 0 && !s.around[depth].isFlow() {
		return nil
	}
	place, field := s.lines[s.around[depth].from].Place, goal{path: s.path[:depth]}
	src, ok := p.sourceOf(s, place)
	if !ok {
		return nil
	}
	from, to, ok := src.value(place.Offset)
	if !ok {
		return nil
	}
	old, current, wanted := src.text[from:to], field.in(s.now), field.in(s.want)
	h := hook{source: src, place: place, name: keyName(field.path), value: wanted, overrides: strings.Contains(old, "{{")}
	was, is := render.SplitImage(render.Text(current)), render.SplitImage(render.Text(wanted))
	if at := strings.LastIndex(old, ":"+was.NewTag); h.name == "image" && at >= 0 && was.NewTag != "" && is.NewTag != "" && was.Name == is.Name && was.Digest+is.Digest == "" {
		h.name, h.value, h.overrides = "imageTag", is.NewTag, false
		h.splices = func(ref reference) []splice {
			return []splice{{from + at + 1, from + at + 1 + len(was.NewTag), "{{ " + ref.or(strconv.Quote(was.NewTag), is.NewTag) + " }}"}}
		}
		return []hook{h}
	}
	h.splices = func(ref reference) []splice {
		text := fmt.Sprintf("{{ if %s }}{{ %s%s }}{{ else }}%s{{ end }}", ref.isSet(wanted), ref, printer(wanted), old)
		if !h.overrides && scalar(current) != nil && printer(current) == printer(wanted) {
			text = fmt.Sprintf("{{ %s%s }}", ref.or(fmt.Sprintf("%#v", current), wanted), printer(wanted))
		}
		return []splice{{from, to, text}}
	}
	return []hook{h}
}

// additionHooks add to a map or list. It joins what that has if it is of the kind that charts let users add to.
func (p *planner) additionHooks(s *search) (hooks []hook, joins bool) {
	a, ok := s.additionOf(s.changes[0])
	if !ok {
		return nil, false
	}
	parent := a.at[:len(a.at)-1]
	joins = a.name() == yamledit.End || len(parent) > 0 && slices.Contains([]string{"labels", "annotations", "nodeSelector"}, parent[len(parent)-1])
	name, value := keyName(a.at), a.value
	if joins {
		added := slices.Clone(s.changes)
		for i := range added {
			added[i].Path = added[i].Path[min(len(parent), len(added[i].Path)):]
		}
		name = joinedName(parent)
		value, _ = applyAll(nil, added)
	}
	for _, gap := range p.gapsFor(s, a) {
		hooks = append(hooks, hook{gap.source, gap.place, name, value, false, func(ref reference) []splice {
			field := asText(strings.TrimSuffix(string(yamledit.Marshal(map[string]any{a.name(): 0})), " 0\n"))
			lines := []string{"{{- with " + ref.String() + " }}", field, fmt.Sprintf("  {{- toYaml . | nindent %d }}", gap.column+2), "{{- end }}"}
			switch {
			case joins:
				lines = []string{lines[0], fmt.Sprintf("{{- toYaml . | nindent %d }}", gap.column), lines[3]}
			case scalar(value) != nil:
				lines = []string{"{{- if " + ref.isSet(value) + " }}", fmt.Sprintf("%s {{ %s%s }}", field, ref, printer(value)), lines[3]}
			}
			if strings.HasSuffix(gap.text[:gap.offset], "-}}") {
				lines[len(lines)-1] = "{{- end -}}"
			}
			return []splice{gap.filled(lines)}
		}})
	}
	return hooks, joins
}

// printer returns the end of a pipeline that writes a value as YAML.
func printer(value any) string {
	text := fmt.Sprint(value)
	if _, isText := value.(string); isText {
		return " | quote"
	} else if scalar(value) == nil || len(text) > len("999999") { // Helm reads numbers as floats, and prints a million as 1e+06.
		return " | toJson"
	}
	return ""
}
