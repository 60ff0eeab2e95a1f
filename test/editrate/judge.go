package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type verdict string

const (
	proven  verdict = "proven"
	refused verdict = "refused"
	failed  verdict = "error"
	wrong   verdict = "wrong"
)

type outcome struct {
	Verdict             verdict
	Owner, Target, What string
	Faults              []string
	Diff, Said          string
	CPUSeconds          float64
}

// trial tries changes on one repository.
type trial struct {
	clone, edited string
	repo          *repository
	before        map[string]*owner
}

// try keeps the command's inputs in dir, so that it can be run again by hand.
func (t *trial) try(c change, dir string) (outcome, error) {
	target, patch := c.expected()
	ownerFile, patchFile := filepath.Join(dir, "owner.json"), filepath.Join(dir, "patch.json")
	var chain []object
	for o := c.owner; o != nil && !o.madeUp(); o = o.parent {
		chain = append(append(chain, o.exported()), o.related...)
	}
	owners := object{"apiVersion": "v1", "kind": "List", "items": chain}
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(ownerFile, encode(owners), 0o644), os.WriteFile(patchFile, encode(patch), 0o644)); err != nil {
		return outcome{}, err
	}
	var diff, said bytes.Buffer
	cmd := exec.Command(*program, "plan", "--write", "--repo", t.edited, "--owner", ownerFile, "-f", patchFile, "--chart-host", *hosts, "--api-versions", strings.Join(apiVersions, ","))
	cmd.Stdout, cmd.Stderr = &diff, &said
	modified := t.modified()
	if err := cmd.Run(); cmd.ProcessState == nil {
		return outcome{}, err
	}
	var changed []string
	for name, when := range t.modified() {
		if !when.Equal(modified[name]) {
			changed = append(changed, name)
		}
	}
	result := outcome{
		Verdict: failed, Owner: c.owner.id, Target: nameOf(c.target), What: c.what, Diff: diff.String(), Said: said.String(),
		CPUSeconds: (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(),
	}
	var err error
	switch code := cmd.ProcessState.ExitCode(); {
	case code == 0:
		result.Verdict = proven
		result.Faults, err = t.judge(c, target, changed)
	case changed != nil:
		result.Faults = []string{"files were written without a proof"}
	case code == 3:
		result.Verdict = refused
	}
	if result.Faults != nil {
		result.Verdict = wrong
	}
	return result, errors.Join(err, copyFiles(t.clone, t.edited, changed))
}

// exported returns an owner with the marks that it has in a cluster.
func (o *owner) exported() object {
	live, marks := clone(o.object), object{"uid": "00000000-0000-4000-8000-000000000000"}
	if o.parent != nil && text(o.parent.object, "kind") == "Kustomization" {
		marks["labels"] = object{"kustomize.toolkit.fluxcd.io/name": text(o.parent.object, "metadata.name")}
	} else { // A root is taken to follow its file too.
		marks["annotations"] = object{"argocd.argoproj.io/tracking-id": "root:" + nameOf(live)}
	}
	overlay(live, object{"metadata": marks})
	return live
}

func (t *trial) modified() map[string]time.Time {
	times := map[string]time.Time{}
	_ = fs.WalkDir(os.DirFS(t.edited), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				times[name] = info.ModTime()
			}
		}
		return err
	})
	return times
}

func copyFiles(from, to string, names []string) error {
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(from, name))
		if err == nil {
			err = os.WriteFile(filepath.Join(to, name), content, 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// judge returns what is wrong with an edit: any difference but the change, in any owner or kustomization, and any lost comment.
func (t *trial) judge(c change, target object, changed []string) (faults []string, err error) {
	r := t.repo
	bystanders, comments := t.bystanders(c.owner, changed), commentsIn(r, changed)
	if err := copyFiles(t.edited, r.dir, changed); err != nil {
		return nil, err
	}
	after := r.apply(append(changed, ""))
	for dir, was := range bystanders {
		is, _ := r.kustomize(dir, nil)
		for _, field := range differences(was, is) {
			faults = append(faults, dir+": "+field)
		}
	}
	if kept := commentsIn(r, changed); kept < comments {
		faults = append(faults, fmt.Sprint(comments-kept, " comments are lost"))
	}
	if err := copyFiles(t.clone, r.dir, changed); err != nil {
		return nil, err
	}
	if len(after) != len(t.before) {
		faults = append(faults, "the set of owners changes")
	}
	for _, id := range slices.Sorted(maps.Keys(t.before)) {
		for _, fault := range t.compare(t.before[id], after[id], c, target, changed) {
			faults = append(faults, id+": "+fault)
		}
	}
	return faults, nil
}

func (t *trial) compare(was, is *owner, c change, target object, changed []string) []string {
	switch {
	case is == nil:
		return []string{"it is gone"}
	case !slices.ContainsFunc(changed, was.reads) && bytes.Equal(encode([]any{was.object, was.related}), encode([]any{is.object, is.related})):
		is.rendering = was.rendering
		if was != c.owner {
			return nil
		}
	case !was.done:
		was.rendering = t.repo.render(was)
	}
	if was.err != nil || was.madeUp() {
		return nil
	} else if is.err != nil {
		return []string{"it no longer renders: " + is.err.Error()}
	}
	want, got := slices.Clone(was.objects), slices.Clone(is.objects)
	if was == c.owner {
		want[slices.IndexFunc(want, func(o object) bool { return nameOf(o) == nameOf(target) })] = target
	}
	// The edit may be in the owner, in one above it, or in its ConfigMap of values. What those render is compared.
	for below := c.owner; below.parent != nil; below = below.parent {
		if below.parent == was || text(below.object, "kind") == "Application" && was.root() == below.root() {
			carries := func(o object) bool {
				stem, _, _ := strings.Cut(text(o, "metadata.name"), "-")
				return nameOf(o) == nameOf(below.object) || text(o, "kind") == "ConfigMap" && bytes.Contains(encode(list(below.object, "spec.valuesFrom")), []byte(`"`+stem))
			}
			want, got = slices.DeleteFunc(want, carries), slices.DeleteFunc(got, carries)
		}
	}
	faults := differences(want, got)
	if faults != nil { // Charts make passwords and certificates anew each time.
		random := differences(was.objects, t.repo.render(was).objects)
		faults = slices.DeleteFunc(faults, func(field string) bool { return slices.Contains(random, field) })
	}
	return faults
}

// bystanders builds the kustomizations that read a changed file and are no part of what applies the target.
func (t *trial) bystanders(o *owner, changed []string) map[string][]object {
	built := map[string][]object{}
	for file, k := range t.repo.kustomizations {
		own := false
		for above := o; above != nil && !own; above = above.parent {
			own = text(above.object, "kind") != "ApplicationSet" && above.reads(file)
		}
		if !own && slices.ContainsFunc(changed, k.reads) {
			built[path.Dir(file)], _ = t.repo.kustomize(path.Dir(file), nil)
		}
	}
	return built
}

func commentsIn(r *repository, names []string) (count int) {
	for _, name := range names {
		count += bytes.Count(r.read(name), []byte("# "))
	}
	return count
}
