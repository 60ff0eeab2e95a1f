package yamledit_test

import (
	"errors"
	"testing"

	"github.com/countersign/countersign/internal/writeback/yamledit"
)

func TestChangesWhatAnAnchorShares(t *testing.T) {
	const scalar, block = "a: &s 1 # why\nb: *s\n", "a: &m\n  x:\n    z: 1\n  w: 1\n"
	for name, c := range map[string]struct {
		sharing                 yamledit.Sharing
		text, path, value, want string
	}{
		"through its only alias":     {yamledit.AtAnchor, scalar, "b", "2", "a: &s 2 # why\nb: *s\n"},
		"under it":                   {yamledit.AtAnchor, scalar + "c: *s\n", "a", "2", "a: &s 2 # why\nb: *s\nc: *s\n"},
		"a new member":               {yamledit.AtAnchor, block + "b: *m\n", "b/v", "2", block + "  v: 2\nb: *m\n"},
		"not through one of several": {yamledit.AtAnchor, scalar + "c: *s\n", "b", "2", ""},
		"a scalar's alias":           {yamledit.Apart, scalar, "b", "2", "a: &s 1 # why\nb: 2\n"},
		"a scalar's anchor":          {yamledit.Apart, scalar + "c: *s\n", "a", "2", "a: 2 # why\nb: &s 1\nc: *s\n"},
		"a map's alias":              {yamledit.Apart, block + "b: *m\n", "b/w", "2", block + "b:\n  <<: *m\n  w: 2\n"},
		"an item's alias":            {yamledit.Apart, block + "b:\n  - *m\n", "b/0/w", "2", block + "b:\n  - <<: *m\n    w: 2\n"},
		"below a merged member":      {yamledit.Apart, block + "b:\n  <<: *m\n", "b/x/v", "2", block + "b:\n  <<: *m\n  x:\n    z: 1\n    v: 2\n"},
		"a member that goes":         {yamledit.Apart, block + "b: *m\n", "b/x", "", block + "b:\n  w: 1\n"},
		"a map's anchor":             {yamledit.Apart, "a: &m\n  w: 1\nb: *m\n", "a/w", "2", "a:\n  w: 2\nb: &m\n  w: 1\n"},
		"an anchor that is merged":   {yamledit.Apart, "a: &m\n  w: 1\nb:\n  <<: [*m]\n", "a/w", "2", "a:\n  w: 2\nb:\n  <<: [&m {w: 1}]\n"},
		"a list's alias":             {yamledit.Apart, "a: &l\n  - 1\nb: *l\n", "b/-", "2", "a: &l\n  - 1\nb:\n  - 1\n  - 2\n"},
		"not a merged member's end":  {yamledit.Apart, block + "b:\n  <<: *m\n", "b/w", "", ""},
	} {
		change := change(t, c.path, c.value)
		change.Shared = c.sharing
		got, err := yamledit.Apply([]byte(c.text), 0, change)
		if string(got) != c.want || c.want == "" && !errors.Is(err, yamledit.ErrShared) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}
