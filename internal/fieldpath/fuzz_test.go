package fieldpath_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/countersign/countersign/internal/fieldpath"
)

var fuzzedObjects = []string{
	`{"l":[{"name":"a/b~c","v":1},{"name":"x=y]","v":2}],"m":{"[name=a]":1,"0":2,"":3}}`,
	`{"l":[{"key":"a","effect":"X"},{"key":"a","effect":"Y"},{"operator":"Exists"}]}`,
	`{"l":["-v","-v",1,1.5,true,null,[1,[2]],{}]}`,
	`{"l":[{"port":80,"l":[{"name":"80"},{"name":80}]},{"port":80}]}`,
}

// FuzzPath holds that any text can be taken for a path, and that reading, locating and writing agree on what it names.
func FuzzPath(f *testing.F) {
	for _, object := range fuzzedObjects {
		for _, path := range []string{"/", "/l/0", "/l/[name=a~1b~0c]/v", `/l/[{"effect":"X"}]/key`, "/l/[#00,11 1 of 2]", "/l/[#]", "/l/@/v", "/m/~2/", "l/-1"} {
			f.Add(object, path)
		}
	}
	f.Fuzz(func(t *testing.T, text, path string) {
		segments := fieldpath.Split(path)
		if again := fieldpath.Split(fieldpath.Join(segments...)); !slices.Equal(again, segments) {
			t.Fatalf("%q comes back as %q", segments, again)
		}
		obj, _ := fieldpath.Decode(text).(map[string]any)
		value := fieldpath.Lookup(obj, path)
		position, found := fieldpath.Locate(obj, path)
		if at := fieldpath.Lookup(obj, position); at != value || value != "" && !found {
			t.Fatalf("the path has %s, and its position %s (found: %t) has %s", value, position, found, at)
		}
		if value != "" && fieldpath.Missing(obj, path) {
			t.Fatalf("%s is called missing", value)
		}
		if fieldpath.Set(obj, path, `"new"`) == nil && fieldpath.Lookup(obj, position) != `"new"` {
			t.Fatalf("the write did not go to %s: %s", position, fieldpath.Encode(obj))
		}
	})
}

// FuzzName holds that the name given to any place in any object leads back to that place.
func FuzzName(f *testing.F) {
	for _, object := range fuzzedObjects {
		f.Add(object, "name")
		f.Add(object, "effect")
	}
	f.Fuzz(func(t *testing.T, text, hint string) {
		obj, _ := fieldpath.Decode(text).(map[string]any)
		var visit func(node any, segments []string)
		visit = func(node any, segments []string) {
			position := fieldpath.Join(segments...)
			for _, name := range []string{fieldpath.Name(obj, obj, segments, hint), fieldpath.Pin(position, obj)} {
				if got, found := fieldpath.Locate(obj, name); got != position || !found {
					t.Fatalf("%s is named %s, which leads to %s (found: %t)", position, name, got, found)
				}
			}
			switch node := node.(type) {
			case map[string]any:
				for key, member := range node {
					visit(member, append(slices.Clip(segments), key))
				}
			case []any:
				for i, item := range node {
					visit(item, append(slices.Clip(segments), strconv.Itoa(i)))
				}
			}
		}
		visit(obj, nil)
	})
}
