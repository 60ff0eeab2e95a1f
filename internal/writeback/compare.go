package writeback

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// quantityKeys are the keys at or below which Kubernetes reads numbers and strings as quantities.
var quantityKeys = []string{"limits", "requests", "hard", "capacity", "overhead", "sizeLimit", "averageValue", "minAllowed", "maxAllowed"}

// alike compares two values as the API server would: null is absent, and 0.5 is 500m where a quantity belongs.
// With wild, a declared string that holds an unknown variable is like anything.
func alike(path []string, declared, other any, wild bool) bool {
	switch a := declared.(type) {
	case map[string]any:
		b, ok := other.(map[string]any)
		for key := range a {
			ok = ok && alike(append(slices.Clip(path), key), a[key], b[key], wild)
		}
		for key, value := range b {
			if _, shared := a[key]; !shared && value != nil {
				return false
			}
		}
		return ok
	case []any:
		b, ok := other.([]any)
		return ok && slices.EqualFunc(a, b, func(x, y any) bool { return alike(path, x, y, wild) })
	case string:
		if wild && strings.Contains(a, render.Unknown) || a != other && holdsValues(path) && sameValues(a, other) {
			return true
		}
	}
	return yamledit.Equal(declared, other) || sameQuantity(path, declared, other)
}

func sameQuantity(path []string, a, b any) bool {
	free := len(path) > 0 && path[0] == "data" || slices.Contains(path, "metadata")
	if free || !slices.ContainsFunc(path, func(key string) bool { return slices.Contains(quantityKeys, key) }) {
		return false
	}
	x, errA := resource.ParseQuantity(fmt.Sprint(a))
	y, errB := resource.ParseQuantity(fmt.Sprint(b))
	return errA == nil && errB == nil && x.Equal(y)
}

// refine splits the change from one value to another into changes that leave the common parts unnamed.
func refine(path []string, from, to any) (changes []yamledit.Change) {
	path = slices.Clip(path)
	fromMap, toMap := render.Map(from), render.Map(to)
	switch {
	case alike(path, from, to, false):
		return nil
	case to == nil:
		return []yamledit.Change{{Path: path, Remove: true}}
	case len(fromMap) > 0 && len(toMap) > 0:
		keys := slices.Concat(slices.Sorted(maps.Keys(toMap)), slices.Sorted(maps.Keys(fromMap)))
		for i, key := range keys {
			if slices.Index(keys, key) == i {
				changes = append(changes, refine(append(path, key), fromMap[key], toMap[key])...)
			}
		}
		return changes
	}
	if changes = refineList(path, render.List(from), render.List(to)); changes != nil {
		return changes
	}
	return []yamledit.Change{{Path: path, Value: to}}
}

// refineList handles items that are appended, one run that is removed, and one item that changes. It returns nil for anything else.
func refineList(path []string, from, to []any) (changes []yamledit.Change) {
	if len(from) == 0 || len(to) == 0 {
		return nil
	}
	head, tail, shorter := 0, 0, min(len(from), len(to))
	for head < shorter && alike(path, from[head], to[head], false) {
		head++
	}
	for head+tail < shorter && alike(path, from[len(from)-1-tail], to[len(to)-1-tail], false) {
		tail++
	}
	switch {
	case head == len(from):
		for _, item := range to[head:] {
			changes = append(changes, yamledit.Change{Path: append(path, yamledit.End), Value: item})
		}
	case head+tail == len(to):
		for i := len(from) - tail - 1; i >= head; i-- {
			changes = append(changes, yamledit.Change{Path: append(path, itemSegment(from, i)), Remove: true})
		}
	case len(from) == len(to) && head+tail+1 == len(to) && render.Text(from[head], "name") == render.Text(to[head], "name"):
		return refine(append(path, itemSegment(from, head)), from[head], to[head])
	}
	return changes
}

func itemSegment(list []any, i int) string {
	name := render.Text(list[i], "name")
	if segment := "[name=" + name + "]"; name != "" && !strings.Contains(name, render.Unknown) && yamledit.Index(list, segment) == i {
		return segment
	}
	return strconv.Itoa(i)
}
