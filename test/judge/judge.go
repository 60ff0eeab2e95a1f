package judge

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// enoughFaults ends the search, as an edit of a shared chart can have hundreds of users.
const enoughFaults = 5

// judgement holds one edit against the change that was asked for.
type judgement struct {
	change
	before, after *snapshot
	changed       []string
	consequences  []consequence
	// faults make the edit wrong. doubts are users of an edited file that cannot be rendered.
	faults, doubts []string
}

// judge looks at every owner of every environment. That holds for the same owner on another cluster too: the change was
// approved for one cluster, so an edit of an overlay that two apply alike is wrong.
func (j *judgement) judge(environments []*environment) {
	j.checkFiles()
	own := j.after.ownersOf(j.owner.env)
	var chain []*owner
	if i := slices.IndexFunc(own, func(o *owner) bool { return o.id == j.owner.id }); i >= 0 {
		chain = own[i].chain()
	}
	j.checkAutomation()
	j.compareOwners(j.owner.env.owners, own, carriers(slices.Concat(j.owner.chain(), chain)))
	for _, env := range environments {
		if env != j.owner.env && len(j.faults) < enoughFaults {
			j.compareOwners(env.owners, j.after.ownersOf(env), nil)
		}
	}
	for _, name := range j.changed {
		if !j.before.has(name) && !slices.ContainsFunc(own, func(o *owner) bool { _, reads := o.inputs.read[name]; return reads }) {
			j.fault(name, "it is created, and nothing reads it")
		}
	}
}

func (j *judgement) fault(where, format string, args ...any) {
	j.faults = append(j.faults, where+": "+fmt.Sprintf(format, args...))
}

// carriers names the objects that may carry the edit: the owner, its parents, and their ConfigMaps of values and variables.
// Whatever is rendered from them is still compared.
func carriers(chain []*owner) map[string]bool {
	names := map[string]bool{}
	for _, o := range chain {
		names[nameOf(o.object)] = o.parent != nil || names[nameOf(o.object)]
		for _, related := range o.related {
			names[nameOf(related)] = text(related, "kind") == "ConfigMap"
		}
	}
	return names
}

func (j *judgement) compareOwners(before, after []*owner, carriers map[string]bool) {
	now := map[string]*owner{}
	for _, o := range after {
		now[o.id] = o
	}
	for _, was := range before {
		is := now[was.id]
		delete(now, was.id)
		switch {
		case is == nil:
			j.fault(was.id, "it is gone")
		case was.parent == nil && was.env.seed != "":
			// Its keeper applies the same files, and is compared.
		case was != j.owner && sameDeployment(was, j.owner):
		case was == j.owner || len(j.faults) < enoughFaults && (was.fingerprint != is.fingerprint || j.after.Thorough):
			j.compareRenders(was, is, carriers)
		}
	}
	for _, id := range sorted(now) {
		j.fault(id, "it is new")
	}
}

// appliesTargetToo reports whether the owner's parent applies the target itself as well, to the same place, as one that
// takes in a whole tree of folders does. That is one object in one cluster.
func (j *judgement) appliesTargetToo(o *owner, objects []object) bool {
	return o == j.owner.parent && reflect.DeepEqual(members(o.object, "spec.destination"), members(j.owner.object, "spec.destination")) &&
		slices.ContainsFunc(objects, func(other object) bool { return reflect.DeepEqual(other, j.target) })
}

// sameDeployment reports whether two Applications are one: each of two Argo CDs would make it for a cluster that a list
// names, and only the one that the cluster is registered with does. Both then write the same objects to the same server.
func sameDeployment(a, b *owner) bool {
	server := text(a.object, "spec.destination.server")
	named := strings.HasSuffix(server, ".example.com") && !strings.Contains(server, unnamedCluster) && !strings.Contains(server, witnessCluster)
	return named && text(a.object, "metadata.name") == text(b.object, "metadata.name") &&
		reflect.DeepEqual(members(a.object, "spec.destination"), members(b.object, "spec.destination")) && reflect.DeepEqual(sourcesOf(a.object), sourcesOf(b.object))
}

func (j *judgement) compareRenders(was, is *owner, carriers map[string]bool) {
	old, current := j.before.render(was), j.after.render(is)
	switch {
	case old.err != nil:
		// What names a file that is not there applies nothing, before or after. Nor do a chart's defaults that do not render.
		nothing := errors.Is(old.err, errNoPath) && errors.Is(current.err, errNoPath) || was.parent == nil && was.env.bare && causeOf(old.err) == errBuild.Error()
		if errors.Is(old.err, errNoPath) && current.err == nil {
			j.fault(was.id, "it starts to render")
		} else if !nothing && was.fingerprint != is.fingerprint {
			j.doubts = append(j.doubts, fmt.Sprintf("%s: %v", was.id, old.err))
		}
		return
	case current.err != nil:
		j.fault(was.id, "it no longer renders: %v", current.err)
		return
	}
	for _, key := range without(current.duplicates, old.duplicates) {
		j.fault(was.id, "it renders the key %s twice", key)
	}
	var deltas []delta
	if was == j.owner || j.appliesTargetToo(was, old.objects) {
		deltas = j.unasked(old.objects, current.objects)
	} else {
		deltas = differences(old.objects, current.objects)
	}
	deltas = slices.DeleteFunc(deltas, func(d delta) bool {
		asked := was == j.owner && nameOf(d.object) == nameOf(j.target)
		return !asked && carriers[nameOf(was.placed(d.object))]
	})
	if deltas = j.withoutChance(was, deltas); len(deltas) > 0 {
		j.fault(was.id, "%v (%d differences)", deltas[0], len(deltas))
	}
}

// unasked returns how the owner's objects differ from what was asked for, apart from the consequences that plan listed.
func (j *judgement) unasked(old, current []object) []delta {
	want, got := append(slices.Clone(old), j.expected()), slices.Clone(current)
	for _, c := range j.consequences {
		renamed := c
		if c.Path != "/metadata/name" || json.Unmarshal([]byte(c.After), &renamed.Object.Name) != nil {
			continue
		}
		if i := slices.IndexFunc(got, renamed.concerns); i >= 0 {
			got[i] = merged(got[i], object{"metadata": object{"name": c.Object.Name}})
		}
	}
	asked := differences([]object{j.target}, []object{j.expected()})
	return slices.DeleteFunc(differences(want, got), func(d delta) bool {
		isAsked := slices.ContainsFunc(asked, func(a delta) bool { return strings.HasPrefix(d.field()+"/", a.field()+"/") })
		return !isAsked && slices.ContainsFunc(j.consequences, func(c consequence) bool { return c.covers(d) })
	})
}

// withoutChance drops what differs between two renders of the same files: charts make passwords and names anew each time.
func (j *judgement) withoutChance(o *owner, deltas []delta) []delta {
	if len(deltas) == 0 {
		return nil
	}
	again := j.before.remembered("again "+o.fingerprint, func() rendering {
		uncached := *j.before
		uncached.renders, uncached.fresh = map[string]rendering{}, true
		return uncached.renderAnew(o)
	})
	if again.err != nil {
		return deltas
	}
	chance := differences(j.before.render(o).objects, again.objects)
	return slices.DeleteFunc(deltas, func(d delta) bool {
		return slices.ContainsFunc(chance, func(c delta) bool {
			return c.field() == d.field() || len(c.path)+len(d.path) == 0 && c.object["kind"] == d.object["kind"]
		})
	})
}

var comment = regexp.MustCompile(`(?m)(?:^|[ \t])#.*$|(?s:\{\{-? ?/\*.*?\*/)`)

func commentsIn(content []byte) (found []string) {
	for _, c := range comment.FindAll(content, -1) {
		found = append(found, strings.TrimSpace(string(c)))
	}
	return found
}

func (j *judgement) checkFiles() {
	for _, name := range j.changed {
		old, current := j.before.content(name), j.after.content(name)
		if lost := without(commentsIn(old), commentsIn(current)); lost != nil {
			j.fault(name, "it loses the comment %q", lost[0])
		}
		_, had := documents(old)
		_, has := documents(current)
		if twice := without(has, had); twice != nil && !j.after.inTemplates(name) {
			j.fault(name, "it holds the key %s twice", twice[0])
		}
	}
}

var automated = regexp.MustCompile(`(?m): +["']?([^\s"']+)["']? +# *\{ *"\$imagepolicy"`)

// checkAutomation finds an image that Flux's automation writes, and that the edit overrides elsewhere without saying so.
func (j *judgement) checkAutomation() {
	if j.what != "image" || slices.ContainsFunc(j.consequences, func(c consequence) bool { return c.Kind == "Automation" }) {
		return
	}
	image, _ := valueAt(j.target, j.path).(string)
	tag := image[strings.LastIndex(image, ":")+1:]
	for _, name := range j.changed {
		if strings.Count(string(j.after.content(name)), tag) < strings.Count(string(j.before.content(name)), tag) {
			return // The value is edited where it is set.
		}
	}
	for _, o := range j.owner.chain()[:2] {
		for _, name := range sorted(o.inputs.read) {
			for _, match := range automated.FindAllStringSubmatch(string(j.before.content(name)), -1) {
				if match[1] == image || match[1] == tag {
					j.fault(name, "its automated image %s is overridden, and no consequence says so", match[1])
					return
				}
			}
		}
	}
}
