package writeback

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/writeback/render"
)

// maxConsequences is the most that a person can be asked to read for one field.
const maxConsequences = 40

var (
	digestValue = regexp.MustCompile(`^(sha\d+[:-])?[0-9a-f]{32,}$`)
	shortDigest = regexp.MustCompile(`^[0-9a-f]{6,}$`)
	checksumKey = regexp.MustCompile(`(?i)checksum|hash|sha`)
	versionKey  = regexp.MustCompile(`(?i)(version|tag|image)$`)
)

// fieldOf is a field of an object.
type fieldOf struct {
	object v1.ObjectRef
	path   []string
}

func (f fieldOf) contains(other fieldOf) bool {
	return sameObject(f.object, other.object) && len(f.path) <= len(other.path) && slices.Equal(f.path, other.path[:len(f.path)])
}

func sameObject(a, b v1.ObjectRef) bool {
	return a.Name == b.Name && a.GroupVersionKind().GroupKind() == b.GroupVersionKind().GroupKind() && compatible(a.Namespace, b.Namespace)
}

// asConsequences returns the differences that an edit for a goal brings as consequences, or nil if any cannot be one.
func (p *planner) asConsequences(g goal, differences []delta) (consequences []v1.Consequence) {
	if len(differences) > maxConsequences {
		return nil
	}
	for _, d := range differences {
		c := v1.Consequence{Kind: kindOf(d, differences, g, g.in(p.object.Value)), Object: p.firstName(d.object), Path: fieldpath.Join(d.path...)}
		if !p.tolerable(d, c.Kind, g) {
			return nil
		}
		if c.Before, c.After = jsonOf(d.before), jsonOf(d.after); d.object.Namespace == "" {
			c.Object.Namespace = p.namespaceFor(d)
		}
		consequences = append(consequences, c)
	}
	return consequences
}

// tolerable reports whether people may be asked to accept a difference.
func (p *planner) tolerable(d delta, kind v1.ConsequenceKind, g goal) bool {
	touches := func(met fieldOf) bool { return met.contains(d.fieldOf) || d.contains(met) }
	switch {
	case d.flaw != "", d.foreign, d.object.Kind == "Secret", touches(fieldOf{p.target, g.path}), slices.ContainsFunc(p.met, touches):
		return false
	case p.depth > 0: // A parent's other objects are other owners.
		return kind == v1.ConsequenceVersionLabel && sameObject(d.object, p.target)
	}
	if p.steersAnother(d.object) {
		return false
	}
	// What vanishes unasked is a default that the key has displaced. A selector cannot be changed at all.
	return (d.after != nil || g.value == nil) && !slices.Equal(d.path[:min(2, len(d.path))], []string{"spec", "selector"})
}

// steersAnother reports whether an object is another owner, or something that one is rendered from.
func (p *planner) steersAnother(ref v1.ObjectRef) bool {
	if ref.Kind != "ConfigMap" {
		return usesFiles(ofKind(ref)) || render.Supplies(ref.Kind)
	}
	var owners []map[string]any
	for _, object := range p.output.Objects {
		owners = append(owners, object.Value)
	}
	for _, u := range p.repo.given[1:] {
		owners = append(owners, u.Object)
	}
	for _, d := range p.repo.index.Declarations {
		if d.GetKind() != p.owner.GetKind() || d.GetName() != p.owner.GetName() {
			owners = append(owners, d.Object)
		}
	}
	return slices.ContainsFunc(owners, func(owner map[string]any) bool {
		return names(render.List(owner, "spec", "valuesFrom"), ref.Name) || names(render.Map(owner, "spec", "postBuild"), ref.Name)
	})
}

func ofKind(ref v1.ObjectRef) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": ref.APIVersion, "kind": ref.Kind}}
}

// clusterScoped matches the usual kinds that have no namespace.
var clusterScoped = regexp.MustCompile(`^Cluster|(Class|WebhookConfiguration|Definition)$|^(Namespace|Node|NodePool|PersistentVolume|APIService)$`)

// namespaceFor returns the namespace that the owner gives an object which names none.
func (p *planner) namespaceFor(d delta) string {
	switch {
	case sameObject(d.object, p.target):
		return p.target.Namespace
	case clusterScoped.MatchString(d.object.Kind):
		return ""
	case d.namespace != "":
		return d.namespace
	}
	return p.target.Namespace
}

// kindOf tells what sort of consequence a difference is. Those that need no policy are recognised narrowly.
func kindOf(d delta, all []delta, g goal, current any) v1.ConsequenceKind {
	before, after := render.Text(d.before), render.Text(d.after)
	renames := func(other delta) bool { return other.renames() && other.before == before && other.after == after }
	if slices.ContainsFunc(all, renames) {
		return v1.ConsequenceHashedName
	}
	n := len(d.path)
	if n < 3 || d.path[n-3] != "metadata" || d.path[n-2] != "labels" && d.path[n-2] != "annotations" || before == "" || after == "" {
		return v1.ConsequenceField
	}
	key := d.path[n-1]
	both := func(pattern *regexp.Regexp) bool { return pattern.MatchString(before) && pattern.MatchString(after) }
	repeats := func(label string, value any) bool {
		return strings.Contains(strings.ReplaceAll(fmt.Sprint(value), "+", "_"), strings.TrimPrefix(label, "v"))
	}
	switch {
	case versionKey.MatchString(key) && repeats(before, current) && repeats(after, g.value):
		return v1.ConsequenceVersionLabel
	case both(digestValue), checksumKey.MatchString(key) && both(shortDigest):
		return v1.ConsequenceChecksum
	}
	return v1.ConsequenceField
}

// weight counts the consequences that a policy must cover.
func weight(consequences []v1.Consequence) (n int) {
	for _, c := range consequences {
		if c.NeedsPolicy() {
			n++
		}
	}
	return n
}

// firstName returns an object by the name that it had before any edit.
func (p *planner) firstName(ref v1.ObjectRef) v1.ObjectRef {
	for _, c := range p.consequences {
		if renamed(c) && c.Object.Kind == ref.Kind && c.After == jsonOf(ref.Name) {
			ref.Name = c.Object.Name
		}
	}
	return ref
}

// presentName returns an object by the name that it has after the edits so far.
func (p *planner) presentName(ref v1.ObjectRef) v1.ObjectRef {
	for _, c := range p.consequences {
		if renamed(c) && sameObject(c.Object, ref) {
			ref.Name = strings.Trim(c.After, `"`)
		}
	}
	return ref
}

func renamed(c v1.Consequence) bool {
	return c.Kind == v1.ConsequenceHashedName && c.Path == "/metadata/name"
}

// incur adds consequences. One that follows another for the same field continues it.
func (p *planner) incur(more ...v1.Consequence) {
	all := slices.Clone(p.consequences)
	for _, c := range more {
		i := slices.IndexFunc(all, func(known v1.Consequence) bool {
			return known.Object == c.Object && known.Path == c.Path && (known.Kind == v1.ConsequenceAutomation) == (c.Kind == v1.ConsequenceAutomation)
		})
		if i < 0 {
			all = append(all, c)
		} else if all[i].After = c.After; c.NeedsPolicy() {
			all[i].Kind = c.Kind
		}
	}
	p.consequences = slices.DeleteFunc(all, func(c v1.Consequence) bool { return c.Kind != v1.ConsequenceAutomation && c.Before == c.After })
}

// settle notes that the change's fields are as approved, and returns them. No later edit may touch them, and none is
// a consequence of an earlier one.
func (p *planner) settle() (settled []goal) {
	fields := p.change.Fields
	if len(fields) == 0 {
		fields, _ = patch.Predict(p.change.Spec, p.object.Value)
	}
	for _, f := range fields {
		if f.SideEffect {
			continue
		}
		approved := fieldOf{p.target, fieldpath.Split(f.Path)}
		p.met, settled = append(slices.Clip(p.met), approved), append(settled, goal{path: approved.path})
		p.consequences = slices.DeleteFunc(slices.Clone(p.consequences), func(c v1.Consequence) bool {
			return c.Kind != v1.ConsequenceAutomation && approved.contains(fieldOf{c.Object, fieldpath.Split(c.Path)})
		})
	}
	return settled
}

// contradicts refuses a goal that gives a field another value than an earlier change does. A list may grow by each.
func (p *planner) contradicts(goals []goal) error {
	for _, g := range goals {
		same := func(met fieldOf) bool { return met.contains(fieldOf{p.target, g.path}) && len(met.path) == len(g.path) }
		if render.List(g.value) == nil && render.Map(g.value) == nil && slices.ContainsFunc(p.met, same) {
			return refuse("Two changes give %s of %s different values.", g, p.target)
		}
	}
	return nil
}
