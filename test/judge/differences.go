package judge

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// step is a key of a map, or the position of an item in a list.
type step struct {
	key  string
	item any
}

// delta is a field in which an object differs. It has no path if the whole object comes or goes.
type delta struct {
	object  object
	path    []step
	was, is any
}

var pointerKey = strings.NewReplacer("~", "~0", "/", "~1")

func (d delta) field() string {
	field := nameOf(d.object) + " "
	for _, s := range d.path {
		if name := text(s.item, "name"); name != "" {
			field += "[name=" + name + "]"
		} else {
			field += "/" + pointerKey.Replace(s.key)
		}
	}
	return field
}

func (d delta) String() string {
	return fmt.Sprintf("%s: %.80s, not %.80s", d.field(), encode(d.is), encode(d.was))
}

// differences compares two sets of objects as a cluster would store them. Of two objects with one name, the last counts.
func differences(want, got []object) (deltas []delta) {
	sides, all := [2]object{{}, {}}, map[string]object{}
	for i, objects := range [][]object{want, got} {
		for _, o := range objects {
			key := groupOf(o) + " " + nameOf(o)
			sides[i][key], all[key] = o, o
		}
	}
	for _, key := range sorted(all) {
		compare(nil, sides[0][key], sides[1][key], func(path []step, was, is any) {
			deltas = append(deltas, delta{all[key], slices.Clone(path), was, is})
		})
	}
	return deltas
}

// droppedIfEmpty are maps that mean the same empty as absent. Others, such as emptyDir, do not.
var droppedIfEmpty = []string{"annotations", "labels", "resources", "limits", "requests", "nodeSelector", "data", "metadata"}

func compare(path []step, was, is any, report func([]step, any, any)) {
	if reflect.DeepEqual(was, is) {
		return
	}
	wasMap, wasIsMap := was.(object)
	isMap, isIsMap := is.(object)
	wasList, wasIsList := was.([]any)
	isList, isIsList := is.([]any)
	optional := len(path) > 0 && (len(wasMap)+len(isMap) > 0 || slices.Contains(droppedIfEmpty, path[len(path)-1].key))
	switch {
	case wasIsMap && isIsMap, optional && (wasIsMap && is == nil || isIsMap && was == nil):
		for _, key := range sorted(merged(wasMap, isMap)) {
			compare(append(path, step{key: key}), wasMap[key], isMap[key], report)
		}
	case (wasIsList || was == nil) && (isIsList || is == nil):
		compareLists(path, wasList, isList, report)
	case !sameQuantity(path, was, is):
		report(path, was, is)
	}
}

func sameQuantity(path []step, was, is any) bool {
	if len(path) < 2 || path[len(path)-2].key != "limits" && path[len(path)-2].key != "requests" {
		return false
	}
	a, errA := resource.ParseQuantity(fmt.Sprint(was))
	b, errB := resource.ParseQuantity(fmt.Sprint(is))
	return errA == nil && errB == nil && a.Cmp(b) == 0
}

// compareLists pairs items by name where they have one. A new variable may stand anywhere, but the other items keep their order.
func compareLists(path []step, was, is []any, report func([]step, any, any)) {
	wasKeys, isKeys := itemKeys(was), itemKeys(is)
	var order []int
	for i, key := range wasKeys {
		var other any
		if j := slices.Index(isKeys, key); j >= 0 {
			other = is[j]
			if text(other, "name") != newVariable {
				order = append(order, j)
			}
		}
		compare(append(path, step{strconv.Itoa(i), was[i]}), was[i], other, report)
	}
	for j, key := range isKeys {
		if !slices.Contains(wasKeys, key) {
			report(append(path, step{strconv.Itoa(j), is[j]}), nil, is[j])
		}
	}
	if !slices.IsSorted(order) {
		report(path, wasKeys, isKeys)
	}
}

func itemKeys(items []any) (keys []string) {
	seen := map[string]int{}
	for _, item := range items {
		name := text(item, "name")
		seen[name]++
		keys = append(keys, fmt.Sprint(name, "#", seen[name]))
	}
	return keys
}

// consequence is a further change that plan owns up to.
type consequence struct {
	Kind   string
	Object struct{ APIVersion, Kind, Namespace, Name string }
	// Path is a JSON pointer, but may name a list item as [key=value].
	Path          string
	Before, After string
}

func (c consequence) concerns(o object) bool {
	namespace := text(o, "metadata.namespace")
	return c.Object.Kind == text(o, "kind") && c.Object.Name == text(o, "metadata.name") && (namespace == "" || namespace == c.Object.Namespace)
}

// covers reports whether a difference lies at or below the consequence's path.
func (c consequence) covers(d delta) bool {
	if c.Kind == "Automation" || !c.concerns(d.object) {
		return false
	}
	rest := c.Path
	for _, s := range d.path {
		if rest == "" {
			break
		}
		spellings := []string{"/" + pointerKey.Replace(s.key)}
		if s.item != nil {
			spellings = append(spellings, "["+s.key+"]", "/["+s.key+"]")
		}
		item, _ := s.item.(object)
		for key, value := range item {
			for _, spelt := range []string{fmt.Sprint(value), pointerKey.Replace(fmt.Sprint(value))} {
				spellings = append(spellings, "["+key+"="+spelt+"]", "/["+key+"="+spelt+"]")
			}
		}
		i := slices.IndexFunc(spellings, func(spelt string) bool {
			after, ok := strings.CutPrefix(rest, spelt)
			return ok && (after == "" || after[0] == '/' || after[0] == '[')
		})
		if i < 0 {
			return false
		}
		rest = rest[len(spellings[i]):]
	}
	return rest == ""
}
