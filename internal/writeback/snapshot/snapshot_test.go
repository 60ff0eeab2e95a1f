package snapshot_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/writeback/cache"
	"github.com/countersign/countersign/internal/writeback/snapshot"
	"github.com/countersign/countersign/test/standins/github"
)

const (
	repository = "org/apps"
	limit      = 8 << 20
)

// scene is a repository of 100 files that do not compress well, and a client that counts the bytes of each pack.
type scene struct {
	*WithT
	t      *testing.T
	server *github.Server
	cache  cache.Cache
	random *rand.Rand
	files  map[string]string
	// history holds the files of each commit.
	history map[string]map[string]string

	requests, received int
	breakAfter         int
	// forgetful makes the host believe that the client has the whole history of its snapshot.
	forgetful bool
}

func newScene(t *testing.T) (s *scene, first string) {
	s = &scene{WithT: NewWithT(t), t: t, random: rand.New(rand.NewPCG(1, 1)), files: map[string]string{}, history: map[string]map[string]string{}}
	var err error
	s.server, err = github.New()
	s.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(s.server.Close)
	s.cache = cache.Cache{Dir: t.TempDir(), Size: 64 << 20}
	files := map[string]string{"empty": ""}
	for i := range 100 {
		files[fmt.Sprintf("app%d/%d.yaml", i%10, i)] = s.noise(200)
	}
	return s, s.commit(files)
}

func (s *scene) noise(lines int) string {
	var text strings.Builder
	for range lines {
		fmt.Fprintf(&text, "%x\n", s.random.Uint64())
	}
	return text.String()
}

func (s *scene) commit(files map[string]string) string {
	_, commit, err := s.server.Commit(repository, files)
	s.Expect(err).NotTo(HaveOccurred())
	maps.Copy(s.files, files)
	s.history[commit] = maps.Clone(s.files)
	return commit
}

func (s *scene) RoundTrip(request *http.Request) (*http.Response, error) {
	s.requests++
	if s.forgetful && request.Method == http.MethodPost {
		question, _ := io.ReadAll(request.Body)
		question = regexp.MustCompile(`....shallow \w{40}\n`).ReplaceAll(question, nil)
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(question)), int64(len(question))
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil && request.Method == http.MethodPost {
		response.Body = counted{response.Body, s}
	}
	return response, err
}

var errBroken = errors.New("the connection broke")

type counted struct {
	io.ReadCloser
	*scene
}

func (c counted) Read(p []byte) (int, error) {
	if c.breakAfter > 0 && c.received > c.breakAfter {
		return 0, errBroken
	}
	n, err := c.ReadCloser.Read(p)
	c.received += n
	return n, err
}

func (s *scene) fetch(commit string, limit int64) (*snapshot.Snapshot, error) {
	s.requests, s.received = 0, 0
	remote := &snapshot.Remote{URL: s.server.CloneURL(repository), Client: &http.Client{Transport: s}, Cache: s.cache, Group: repository}
	return remote.Fetch(s.t.Context(), plumbing.NewHash(commit), limit)
}

// check fetches a commit, compares all its files, and returns the bytes that it took.
func (s *scene) check(commit string) int {
	s.t.Helper()
	fetched, err := s.fetch(commit, limit)
	s.Expect(err).NotTo(HaveOccurred())
	defer fetched.Close()
	tree, err := fetched.Files(limit)
	s.Expect(err).NotTo(HaveOccurred())
	got := map[string]string{}
	for _, name := range tree.Files(".", nil) {
		content, err := tree.Read(name)
		s.Expect(err).NotTo(HaveOccurred())
		got[name] = string(content)
	}
	s.Expect(maps.Equal(got, s.history[commit])).To(BeTrue(), "the files of %s differ", commit)
	return s.received
}

func TestOnlyWhatChangedIsFetched(t *testing.T) {
	s, first := newScene(t)
	s.Expect(s.check(first)).To(BeNumerically(">", 150_000))
	s.check(first)
	s.Expect(s.requests).To(BeZero())

	skipped := s.commit(map[string]string{"app1/1.yaml": s.files["app1/1.yaml"] + "one more line\n"})
	for round := range 5 {
		name := fmt.Sprintf("app%d/%d.yaml", round, round)
		commit := s.commit(map[string]string{name: s.noise(1) + s.files[name], "copies/" + name: s.files["app9/9.yaml"]})
		s.Expect(s.check(commit)).To(BeNumerically("<", 3000))
	}
	s.Expect(s.check(skipped)).To(BeNumerically("<", 3000), "an older commit")
}

func TestAHistoryThatWasRewritten(t *testing.T) {
	s, first := newScene(t)
	s.check(s.commit(map[string]string{"gone": "soon\n"}))
	s.Expect(s.server.Git(repository, "update-ref", "refs/heads/main", first)).Error().NotTo(HaveOccurred())
	s.Expect(s.server.Git(repository, "gc", "--quiet", "--prune=now")).Error().NotTo(HaveOccurred())
	s.check(first)
}

func TestAHostThatLeavesOutTooMuchIsAskedForEverything(t *testing.T) {
	s, first := newScene(t)
	s.check(s.commit(map[string]string{"app1/1.yaml": "new\n"}))
	s.forgetful = true
	s.Expect(s.check(first)).To(BeNumerically(">", 150_000))
	s.Expect(s.requests).To(Equal(3))
}

func TestADamagedSnapshotIsFetchedAgain(t *testing.T) {
	s, first := newScene(t)
	s.check(first)
	names, _ := filepath.Glob(filepath.Join(s.cache.Dir, "*"))
	s.Expect(os.Truncate(names[0], 100_000)).To(Succeed())
	s.Expect(s.check(first)).To(BeNumerically(">", 150_000))
	s.Expect(s.check(first)).To(BeZero())
}

func TestADownloadThatFailsLeavesNothing(t *testing.T) {
	s, first := newScene(t)
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	s.Expect(s.fetch(first, 100_000)).Error().To(MatchError(snapshot.ErrTooLarge))
	s.breakAfter = 50_000
	s.Expect(s.fetch(first, limit)).Error().To(MatchError(errBroken))
	s.Expect(os.ReadDir(s.cache.Dir)).To(BeEmpty())
	s.Expect(os.ReadDir(scratch)).To(BeEmpty())
}
