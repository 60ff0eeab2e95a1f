package checkout

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

// Each file holds its own name.
var (
	sampleFiles = []string{"apps/web/values.yaml", "apps/web-2/values.yaml", "values.yaml"}
	sampleLinks = map[string]string{"current": "apps/web", "apps/up": "../..", "absolute": "/values.yaml", "loop": "loop", "broken": "nowhere"}
)

// inBothStores runs a check on the same checkout, on disk and as a listing.
func inBothStores(t *testing.T, check func(Gomega, *Tree)) {
	g, dir := NewWithT(t), t.TempDir()
	var entries []Entry
	for _, name := range []string{"apps", "apps/web", "apps/web-2"} {
		g.Expect(os.Mkdir(filepath.Join(dir, name), 0o700)).To(Succeed())
		entries = append(entries, Entry{Path: name, Mode: fs.ModeDir})
	}
	for _, name := range sampleFiles {
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600)).To(Succeed())
		entries = append(entries, Entry{Path: name})
	}
	for name, target := range sampleLinks {
		g.Expect(os.Symlink(target, filepath.Join(dir, name))).To(Succeed())
		entries = append(entries, Entry{Path: name, Mode: fs.ModeSymlink, Target: target})
	}
	g.Expect(os.Mkdir(filepath.Join(dir, ".git"), 0o700)).To(Succeed())
	onDisk, err := Open(dir)
	g.Expect(err).NotTo(HaveOccurred())
	defer onDisk.Close()
	listed, err := Of(entries, func(name string) ([]byte, error) { return []byte(name), nil })
	g.Expect(err).NotTo(HaveOccurred())
	t.Run("on disk", func(t *testing.T) { check(NewWithT(t), onDisk) })
	t.Run("listed", func(t *testing.T) { check(NewWithT(t), listed) })
}

func TestLinksAreFollowedOnlyInside(t *testing.T) {
	inBothStores(t, func(g Gomega, tree *Tree) {
		g.Expect(tree.Read("current/values.yaml")).To(BeEquivalentTo("apps/web/values.yaml"))
		g.Expect(tree.Resolve("current/../web-2")).To(Equal("apps/web-2"), "the parent is that of the link's target")
		for _, name := range []string{"../values.yaml", "apps/up/values.yaml", "absolute"} {
			g.Expect(tree.Read(name)).Error().To(MatchError(ErrOutside), name)
		}
		g.Expect(tree.Read("loop")).Error().To(MatchError("loop is a loop of symbolic links"))
		g.Expect(tree.Read("broken")).Error().To(MatchError(fs.ErrNotExist))
		g.Expect(tree.Taken("broken")).To(BeTrue())
		g.Expect(tree.Folders()).To(Equal([]string{"apps", "apps/web", "apps/web-2"}))
		g.Expect(tree.Named("values.yaml")).To(Equal([]string{"values.yaml", "apps/web/values.yaml", "apps/web-2/values.yaml"}))
	})
}

func TestANewFileGoesInside(t *testing.T) {
	inBothStores(t, func(g Gomega, tree *Tree) {
		g.Expect(tree.Place("current/new/patch.yaml")).To(Equal("apps/web/new/patch.yaml"))
		for name, want := range map[string]error{
			"../patch.yaml": ErrOutside, "apps/up/patch.yaml": ErrOutside, ".git/config": ErrOutside, "apps/.GIT/config": ErrOutside,
			"broken/patch.yaml": fs.ErrNotExist,
		} {
			_, err := tree.Place(name)
			g.Expect(err).To(MatchError(want), name)
		}
		_, err := tree.Place("values.yaml/patch.yaml")
		g.Expect(err).To(MatchError("values.yaml is not a folder"))
	})
}

func TestAnEditStaysInItsView(t *testing.T) {
	inBothStores(t, func(g Gomega, tree *Tree) {
		edited := tree.With("values.yaml", []byte("edited")).With("apps/web/new/patch.yaml", nil).With("apps/web/values.yaml", []byte("apps/web/values.yaml"))
		g.Expect(edited.Read("values.yaml")).To(BeEquivalentTo("edited"))
		g.Expect(edited.Changed(tree)).To(Equal([]string{"apps/web/new/patch.yaml", "values.yaml"}))
		g.Expect(edited.List("current")).To(Equal([]string{"current/new", "current/values.yaml"}))
		g.Expect(edited.Files("current", nil)).To(Equal([]string{"apps/web/new/patch.yaml", "apps/web/values.yaml"}))
		for _, untouched := range []*Tree{tree, edited.Original()} {
			g.Expect(untouched.Read("values.yaml")).To(BeEquivalentTo("values.yaml"))
			g.Expect(untouched.IsDir("apps/web/new")).To(BeFalse())
		}
	})
}

func TestAHiddenFileKeepsItsName(t *testing.T) {
	inBothStores(t, func(g Gomega, tree *Tree) {
		view := tree.Hiding(func(name string) bool { return name == "apps/web/values.yaml" })
		g.Expect(view.Read("current/values.yaml")).Error().To(MatchError(fs.ErrNotExist))
		g.Expect(view.List("apps/web")).To(BeEmpty())
		g.Expect(view.Taken("apps/web/values.yaml")).To(BeTrue())
	})
}

func TestAHugeFileIsRefusedUnread(t *testing.T) {
	g := NewWithT(t)
	tree, err := Of([]Entry{{Path: "huge", Size: maxFileSize + 1}}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(tree.Read("huge")).Error().To(MatchError("huge is larger than 16 MiB"))
}
