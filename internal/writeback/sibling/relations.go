package sibling

import (
	"path"
	"slices"
	"strings"
)

// Parallel reports whether a file or folder stands where another environment's would, seen from an owner's: it is named
// for another stage, or their paths differ in one name alone, and that is not one for what all environments share.
func Parallel(other, own string) bool {
	ownStages := Stages(own)
	if slices.ContainsFunc(Stages(other), func(s string) bool { return !slices.Contains(ownStages, s) }) && !strings.HasPrefix(other, own+"/") {
		return true
	}
	a, b := strings.Split(other, "/"), strings.Split(own, "/")
	var differing []string
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			differing = append(differing, a[i])
		}
	}
	return len(a) == len(b) && len(differing) == 1 && !shared.MatchString(differing[0])
}

// Peers reports whether two value files of an owner are parts of one environment's settings. Otherwise the stronger
// is laid over the weaker, which is then for more than that environment.
func (f *Finder) Peers(weaker, stronger string) bool {
	weakerDir, strongerDir := path.Dir(weaker), path.Dir(stronger)
	from, _ := difference(stem(weaker), stem(stronger))
	extends := from == "" && stem(weaker) != stem(stronger) || weakerDir != strongerDir && (weakerDir == "." || strings.HasPrefix(strongerDir, weakerDir+"/"))
	if !slices.Equal(stageSet(weaker), stageSet(stronger)) || extends || shared.MatchString(stem(weaker)) {
		return false
	}
	if Stages(weaker) != nil {
		return true
	}
	ours, _ := f.keysOf(weaker)
	theirs, exists := f.keysOf(stronger)
	for key := range theirs {
		if ours[key] {
			return false
		}
	}
	return exists && weakerDir == strongerDir && !General(weaker)
}

func stageSet(name string) []string {
	return slices.Compact(slices.Sorted(slices.Values(Stages(name))))
}

// elsewhere returns the value files, anywhere, that are named for a chart and for a stage.
func (f *Finder) elsewhere(chart string) (found []Sibling) {
	if chart == "" || chart == "." || Stages(chart) != nil {
		return nil
	}
	if f.staged == nil {
		f.staged = slices.DeleteFunc(f.tree.Files(".", nil), func(name string) bool { return !holdsValues(name) || Stages(name) == nil })
	}
	for _, name := range f.staged {
		parts := strings.Split(path.Join(path.Dir(name), stem(name)), "/")
		if strings.HasPrefix(name, chart+"/") || !slices.Contains(parts, path.Base(chart)) || f.inAnotherChart(name) {
			continue
		}
		if _, ok := f.keysOf(name); ok {
			found = append(found, Sibling{Name: f.resolved(name)})
		}
	}
	return found
}

// anyIn returns the first value file in another stage's folder, where no name corresponds to an owner's, as regions may differ too.
func (f *Finder) anyIn(dir, own string) []Sibling {
	for _, name := range f.tree.Files(dir, nil) {
		if _, ok := f.keysOf(name); ok && !f.inAnotherChart(name) {
			above := path.Dir(dir) + "/"
			return []Sibling{{Name: f.resolved(name), Of: own, From: strings.TrimPrefix(own, above), To: strings.TrimPrefix(name, above), Loose: true}}
		}
	}
	return nil
}

// below returns the files of the same name in the folders beside an owner's general one, which add to it.
func (f *Finder) below(own string) (found []Sibling) {
	if !General(own) {
		return nil
	}
	for _, dir := range f.tree.List(path.Dir(own)) {
		name := path.Join(dir, path.Base(own))
		if _, ok := f.keysOf(name); ok && !f.isChart(dir) {
			found = append(found, Sibling{Name: f.resolved(name), Of: own, To: path.Base(dir)})
		}
	}
	return found
}

func (f *Finder) inAnotherChart(name string) bool {
	for name != "." {
		if name = path.Dir(name); f.isChart(name) {
			return true
		}
	}
	return false
}

func (f *Finder) isChart(dir string) bool { return f.tree.Taken(path.Join(dir, "Chart.yaml")) }
