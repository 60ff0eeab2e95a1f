package cache_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/writeback/cache"
)

// roomForThree returns a cache that holds three entries of a kilobyte.
func roomForThree(t *testing.T) (*WithT, cache.Cache) {
	g := NewWithT(t)
	c, err := cache.At(filepath.Join(t.TempDir(), "cache"), 3500)
	g.Expect(err).NotTo(HaveOccurred())
	return g, c
}

func key(name string) cache.Key   { return cache.Key{Group: "group", Name: name} }
func kilobyte(name string) []byte { return bytes.Repeat([]byte(name), 1000) }

func put(c cache.Cache, names ...string) {
	for _, name := range names {
		c.Put(key(name), kilobyte(name))
	}
}

func TestTheLeastRecentlyUsedGoesFirst(t *testing.T) {
	g, c := roomForThree(t)
	put(c, "a", "b", "c")
	g.Expect(c.Get(key("a"))).To(Equal(kilobyte("a")))
	put(c, "d")
	c.Put(key("larger than the cache"), make([]byte, 4000))
	for name, kept := range map[string]bool{"a": true, "b": false, "c": true, "d": true, "larger than the cache": false} {
		g.Expect(c.Get(key(name)) != nil).To(Equal(kept), name)
	}
}

func TestAnEvictionTakesNothingFromAReader(t *testing.T) {
	g, c := roomForThree(t)
	put(c, "a")
	entry := c.Open(key("a"))
	defer entry.Close()
	put(c, "b", "c", "d")
	g.Expect(c.Get(key("a"))).To(BeNil())
	g.Expect(io.ReadAll(entry)).To(Equal(kilobyte("a")))
}

func TestADamagedOrUnfinishedEntryIsAbsent(t *testing.T) {
	g, c := roomForThree(t)
	put(c, "a")
	names, _ := filepath.Glob(filepath.Join(c.Dir, "*"))
	whole, err := os.ReadFile(names[0])
	g.Expect(err).NotTo(HaveOccurred())
	for _, damaged := range [][]byte{nil, whole[:500], append([]byte("x"), whole[1:]...)} {
		g.Expect(os.WriteFile(names[0], damaged, 0o600)).To(Succeed())
		g.Expect(c.Get(key("a"))).To(BeNil())
		g.Expect(c.Latest("group")).To(BeNil())
		put(c, "a")
		g.Expect(c.Get(key("a"))).To(Equal(kilobyte("a")))
	}
	draft, err := c.Create()
	g.Expect(err).NotTo(HaveOccurred())
	defer draft.Close()
	g.Expect(draft.Write(make([]byte, 1<<20))).Error().NotTo(HaveOccurred())
	g.Expect(os.ReadDir(c.Dir)).To(HaveLen(1))
}

func TestUsersSideBySideSeeWholeEntriesAndKeepTheSize(t *testing.T) {
	g, c := roomForThree(t)
	var users sync.WaitGroup
	for user := range 4 {
		users.Go(func() {
			for i := range 50 {
				name := fmt.Sprint((user + i) % 7)
				if got := c.Get(key(name)); got != nil && !bytes.Equal(got, kilobyte(name)) {
					t.Errorf("entry %s holds %q", name, got)
				}
				put(c, name)
			}
		})
	}
	users.Wait()
	entries, _ := os.ReadDir(c.Dir)
	g.Expect(len(entries)).To(BeNumerically("<=", 3))
}

func TestALinkIsNoFolderForTheCache(t *testing.T) {
	link := filepath.Join(t.TempDir(), "cache")
	g := NewWithT(t)
	g.Expect(os.Symlink(t.TempDir(), link)).To(Succeed())
	g.Expect(cache.At(link, 1<<20)).Error().To(MatchError(ContainSubstring("not a plain folder")))
}
