package git_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/integrations/git"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/writeback"
	"github.com/countersign/countersign/test/standins/github"
	kinds "github.com/countersign/countersign/test/standins/gitops"
)

const (
	childArgument = "git-worker"
	manifestFile  = "shop/web.yaml"
	branch        = "countersign/test/web"
)

// TestMain lets the test program be its own child process.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != childArgument {
		os.Exit(m.Run())
	}
	if err := git.Serve(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func TestGit(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Git")
}

type host struct{ url, token string }

func (h host) CloneURL(repository string) string     { return h.url + "/" + repository + ".git" }
func (h host) Token(context.Context) (string, error) { return h.token, nil }

func always(forge.Proof) (bool, error) { return true, nil }

func failure(err error) *forge.Failure {
	GinkgoHelper()
	found, ok := errors.AsType[*forge.Failure](err)
	Expect(ok).To(BeTrue(), "the error is %v", err)
	return found
}

var _ = Describe("A worker", func() {
	const repository = "org/apps"
	var (
		server  *github.Server
		origin  host
		limits  git.Limits
		job     forge.Job
		base    string
		scratch string
	)
	run := func(mayPush func(forge.Proof) (bool, error)) (forge.Proof, error) {
		self, err := os.Executable()
		Expect(err).NotTo(HaveOccurred())
		return git.NewWorker([]string{self, childArgument}, origin, nil, limits).Run(context.Background(), job, mayPush)
	}
	commit := func(name, text string) string {
		_, sha, err := server.Commit(repository, map[string]string{name: text})
		Expect(err).NotTo(HaveOccurred())
		return sha
	}
	// arrange commits what a script does in a clone.
	arrange := func(script string) {
		bare, err := server.Git(repository, "rev-parse", "--absolute-git-dir")
		Expect(err).NotTo(HaveOccurred())
		cmd := exec.Command("sh", "-ec", `git clone -q "$0" . && `+script+` && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm arrange && git push -q`, strings.TrimSpace(bare))
		cmd.Dir = GinkgoT().TempDir()
		output, err := cmd.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), string(output))
	}
	serve := func(handler http.HandlerFunc) string {
		other := httptest.NewServer(handler)
		DeferCleanup(other.Close)
		return other.URL
	}

	BeforeEach(func() {
		var err error
		server, err = github.New()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Close)
		Expect(server.CreateRepository(repository, true)).To(Succeed())
		base = commit(manifestFile, kinds.Deployment)
		scratch = GinkgoT().TempDir()
		GinkgoT().Setenv("TMPDIR", scratch)
		origin, limits = host{server.URL, server.Token}, git.Limits{Time: time.Minute, Memory: 1 << 30, Size: 1 << 20, Cache: 8 << 20, Jobs: 1}
		job = forge.Job{
			Repository: repository, Commit: &forge.Commit{Branch: branch, Message: "Scale\n", Time: time.Unix(1e9, 0)},
			Request: writeback.Request{
				Owner: kinds.Object(kinds.Application),
				Changes: []writeback.Change{{
					Target: v1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web"},
					Fields: []v1.FieldChange{{Path: "/spec/replicas", Before: "2", After: "3"}},
				}},
			},
		}
	})
	AfterEach(func() { Expect(filepath.Glob(filepath.Join(scratch, "countersign-*"))).To(BeEmpty()) })

	It("pushes the same commit at each try, only when told to, and keeps modes and links", func() {
		arrange("chmod +x " + manifestFile + " && ln -s elsewhere link")
		first, err := run(func(forge.Proof) (bool, error) { return false, nil })
		Expect(err).NotTo(HaveOccurred())
		Expect(server.Branches(repository)).NotTo(HaveKey(branch))

		Expect(run(always)).To(Equal(first))
		Expect(first).To(And(HaveField("Base", "main"), HaveField("Files", []string{manifestFile})))
		Expect(server.Branches(repository)).To(HaveKeyWithValue(branch, first.Commit))
		Expect(server.Git(repository, "diff", "--raw", "main", branch)).To(MatchRegexp(`^:100755 100755 \w+ \w+ M\t` + manifestFile + `\s*$`))
		Expect(server.Git(repository, "fsck", "--strict")).Error().NotTo(HaveOccurred())
	})

	DescribeTable("does not overwrite a commit that reaches the branch after the proof", func(existing bool) {
		if existing {
			Expect(run(always)).Error().NotTo(HaveOccurred())
			commit("README.md", "Hello\n")
		}
		var theirs string
		_, err := run(func(forge.Proof) (push bool, err error) {
			theirs, err = server.CommitTo(repository, branch, map[string]string{"NOTES.md": "Mine\n"})
			return true, err
		})
		Expect(err).To(MatchError(ContainSubstring(branch)))
		Expect(server.Branches(repository)).To(HaveKeyWithValue(branch, theirs))
	}, Entry("a new branch", false), Entry("its own branch", true))

	It("looks at an older commit, and refuses one that the repository does not have", func() {
		commit(manifestFile, strings.Replace(kinds.Deployment, "replicas: 2", "replicas: 3", 1))
		job.Commit = nil
		Expect(run(nil)).To(HaveField("Files", BeEmpty()))
		job.At = base
		Expect(run(nil)).To(And(HaveField("BaseSHA", base), HaveField("Files", HaveLen(1))))
		job.At = strings.Repeat("1", 40)
		_, err := run(nil)
		Expect(failure(err)).To(And(HaveField("Refused", true), HaveField("Message", ContainSubstring("has no commit"))))
	})

	It("refuses a tag as a base", func() {
		Expect(server.Git(repository, "tag", "stable", "main")).Error().NotTo(HaveOccurred())
		job.Base = "stable"
		_, err := run(always)
		Expect(failure(err)).To(And(HaveField("Refused", true), HaveField("Message", ContainSubstring("pinned"))))
	})

	It("waits where a list from the cluster would bring back what Git has removed", func() {
		job.Exact = true
		job.Request.Changes[0].Fields = []v1.FieldChange{{
			Path: "/spec/template/spec/tolerations", Before: `[{"key":"old"},{"key":"spot","operator":"Exists"}]`, After: `[{"key":"old"},{"key":"spot","operator":"Exists"},{"key":"new"}]`,
		}}
		_, err := run(always)
		Expect(failure(err).Permanent()).To(BeFalse())
		Expect(err).To(MatchError(ContainSubstring("must be synced first")))

		job.Request.Changes[0].Fields[0].Before, job.Request.Changes[0].Fields[0].After = `[{"effect":"","key":"spot","operator":"Exists"}]`, `[{"key":"spot","operator":"Exists"},{"key":"new"}]`
		Expect(run(always)).To(HaveField("Files", HaveLen(1)))
	})

	It("reads nothing through a link that leaves the repository", func() {
		outside := filepath.Join(GinkgoT().TempDir(), "web.yaml")
		Expect(os.WriteFile(outside, []byte(kinds.Deployment), 0o600)).To(Succeed())
		arrange("ln -sf " + outside + " " + manifestFile)
		_, err := run(always)
		Expect(failure(err).Refused).To(BeTrue())
		Expect(os.ReadFile(outside)).To(BeEquivalentTo(kinds.Deployment))
		Expect(server.Branches(repository)).To(HaveLen(1))
	})

	DescribeTable("stops at a limit, and names the flag",
		func(exceed func(), flag string) {
			exceed()
			_, err := run(always)
			Expect(failure(err)).To(And(HaveField("Lasting", true), HaveField("Message", ContainSubstring(flag))))
			Expect(server.Branches(repository)).To(HaveLen(1))
		},
		Entry("time", func() {
			limits.Time = 300 * time.Millisecond
			DeferCleanup(server.Hang("info/refs"))
		}, "--git-timeout"),
		Entry("memory", func() {
			limits.Memory, limits.Size = 64<<20, 64<<20
			commit("shop/wide.yaml", "{apiVersion: example.com/v1, kind: Wide, metadata: {name: wide}, spec: ["+strings.Repeat("a,", 1<<20)+"]}\n")
		}, "--git-max-memory"),
		Entry("the size of the download", func() { arrange("head -c 2000000 /dev/urandom > noise") }, "--git-max-size"),
		Entry("the size of the files", func() { commit("zeros", strings.Repeat("0", 2<<20)) }, "--git-max-size"),
	)

	It("fetches a repository once, and asks at each job whether it may still read it", func() {
		job.Commit = nil
		first, err := run(nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(run(nil)).To(Equal(first))
		Expect(server.Requests("^POST .*git-upload-pack")).To(HaveLen(1))

		origin.token = "revoked"
		_, err = run(nil)
		Expect(failure(err)).To(And(HaveField("Lasting", true), HaveField("Message", ContainSubstring("401"))))
	})

	It("pushes an edit of two files over a private base on its own host", func() {
		Expect(server.CreateRepository("org/bases", true)).To(Succeed())
		_, pinned, err := server.Commit("org/bases", map[string]string{"web/kustomization.yaml": "resources: [web.yaml]\n", "web/web.yaml": kinds.Deployment})
		Expect(err).NotTo(HaveOccurred())
		commit("shop/kustomization.yaml", "resources:\n  - "+server.CloneURL("org/bases")+"//web?ref="+pinned+"\n")
		job.Request.Changes = append(job.Request.Changes, writeback.Change{Object: kinds.Object("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: extra, namespace: shop}\n")})
		Expect(run(always)).To(HaveField("Files", And(HaveLen(2), ContainElement("shop/kustomization.yaml"), Not(ContainElement(manifestFile)))))
		Expect(server.Git(repository, "diff", "--name-status", "main", branch)).To(And(ContainSubstring("M\tshop/kustomization.yaml"), ContainSubstring("A\tshop/")))
		Expect(server.Git(repository, "fsck", "--strict")).Error().NotTo(HaveOccurred())

		asked := server.Requests("org/bases")
		Expect(run(always)).Error().NotTo(HaveOccurred())
		Expect(server.Requests("org/bases")).To(Equal(asked))
	})

	It("reads the logins of chart hosts anew for each job, and keeps them out of its failure", func() {
		passwords := make(chan string, 2)
		charts := serve(func(w http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			passwords <- password
			http.Error(w, password, http.StatusForbidden)
		})
		commit("shop/kustomization.yaml", "helmCharts: [{name: web, repo: '"+charts+"'}]\n")
		self, err := os.Executable()
		Expect(err).NotTo(HaveOccurred())
		worker := git.NewWorker([]string{self, childArgument}, origin, []string{strings.TrimPrefix(charts, "http://")}, limits)
		worker.CredentialsFile = filepath.Join(GinkgoT().TempDir(), "config.json")
		for _, password := range []string{"first-secret", "rotated-secret"} {
			Expect(os.WriteFile(worker.CredentialsFile, fmt.Appendf(nil, `{"auths": {%q: {"username": "ci", "password": %q}}}`, charts, password), 0o600)).To(Succeed())
			_, err := worker.Run(context.Background(), job, nil)
			Expect(failure(err).Message).To(And(ContainSubstring("check its login"), Not(ContainSubstring(password))))
			Expect(passwords).To(Receive(Equal(password)))
		}
	})

	It("does not follow a redirect to another host", func() {
		var requests atomic.Int32
		elsewhere := serve(func(http.ResponseWriter, *http.Request) { requests.Add(1) })
		origin.url = serve(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere+r.URL.RequestURI(), http.StatusFound)
		})
		_, err := run(always)
		Expect(failure(err)).To(And(HaveField("Lasting", true), HaveField("Message", ContainSubstring("not a configured host"))))
		Expect(requests.Load()).To(BeZero())
	})

	It("keeps the token out of an error page that quotes it", func() {
		origin.url = serve(func(w http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			http.Error(w, r.Header.Get("Authorization")+" "+password, http.StatusForbidden)
		})
		_, err := run(always)
		Expect(failure(err)).To(And(HaveField("Lasting", true), HaveField("Message", ContainSubstring("Basic [token] [token]"))))
	})
})
