package forges

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sdk "code.gitea.io/sdk/gitea"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/crypto/ssh"

	"github.com/countersign/countersign/integrations/git"
	"github.com/countersign/countersign/integrations/gitea"
	"github.com/countersign/countersign/integrations/github"
	"github.com/countersign/countersign/integrations/gitlab"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/secretfile"
	"github.com/countersign/countersign/test/giteaserver"
	githubstandin "github.com/countersign/countersign/test/standins/github"
	gitlabstandin "github.com/countersign/countersign/test/standins/gitlab"
)

const childArgument = "git-worker"

var (
	ctx = context.Background()
	hub *githubstandin.Server
	lab *gitlabstandin.Server
	tea *giteaserver.Server
	// hosts has all three, so each spec also shows that a call and its token go to the right one.
	hosts  forge.Hosts
	worker *git.Worker
	// signingKey is one that Gitea trusts.
	signingKey secretfile.File
)

// TestMain lets the test program be its own child process.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != childArgument {
		os.Exit(m.Run())
	}
	if err := git.Serve(ctx); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func TestSlowForges(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Git hosts")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// answered is must for Gitea's client.
func answered[T any](value T, _ *sdk.Response, err error) T {
	GinkgoHelper()
	return must(value, err)
}

func secret(text string) secretfile.File {
	name := filepath.Join(GinkgoT().TempDir(), "secret")
	Expect(os.WriteFile(name, []byte(text), 0o600)).To(Succeed())
	return secretfile.File(name)
}

func login(address, token string) string {
	return strings.Replace(address, "://", "://bot:"+token+"@", 1)
}

func site(address string, logins secretfile.File) forge.Site {
	found := must(forge.ParseSite(address))
	found.Logins = logins
	return found
}

func newWorker(hosts forge.Hosts) *git.Worker {
	return git.NewWorkerFor([]string{must(os.Executable()), childArgument}, hosts, nil, git.Limits{Time: 2 * time.Minute, Memory: 2 << 30, Size: 1 << 20, Jobs: 1})
}

var _ = BeforeSuite(func() {
	hub = must(githubstandin.New())
	DeferCleanup(hub.Close)
	lab = must(gitlabstandin.New(GinkgoT().TempDir()))
	DeferCleanup(lab.Close)
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	signingKey = secret(string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, "")))))
	trusted := ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(key.Public())))
	tea = must(giteaserver.Start(ctx, GinkgoT().TempDir(), "[repository.signing]\nTRUSTED_SSH_KEYS = "+string(trusted)))
	DeferCleanup(tea.Stop)

	logins := secret(login(lab.URL, lab.Token) + "\n" + tea.Login())
	hosts = forge.Hosts{
		git.GitHub{Client: must(github.New(github.Config{URL: hub.URL, TokenFile: secret(hub.Token)}))},
		must(gitlab.New(site(lab.URL, logins))),
		gitea.New(site(tea.URL, logins)),
	}
	worker = newWorker(hosts)
})

// service is what people do on a host, in one repository.
type service interface {
	// create makes it, empty and private, and returns its Git URL with a token.
	create() string
	merge(number int) (sha, by string)
	// texts returns a pull request's description and its comments.
	texts(number int) []string
}

type onGitHub string

func (name onGitHub) create() string {
	Expect(hub.CreateRepository(string(name), true)).To(Succeed())
	return login(hub.CloneURL(string(name)), hub.Token)
}

func (name onGitHub) merge(number int) (sha, by string) {
	return must(hub.Merge(string(name), number, githubstandin.Squash)), githubstandin.Merger
}

func (name onGitHub) texts(number int) []string {
	pull := must(hub.Pull(string(name), number))
	texts := []string{pull.Body}
	for _, comment := range pull.Comments {
		texts = append(texts, comment.Body)
	}
	return texts
}

type onGitLab string

func (path onGitLab) create() string {
	Expect(lab.CreateProject(string(path))).To(Succeed())
	return login(lab.URL, lab.Token) + "/" + string(path) + ".git"
}

func (path onGitLab) merge(number int) (sha, by string) {
	return must(lab.Merge(string(path), number, true, true)), gitlabstandin.Merger
}

func (path onGitLab) texts(number int) (texts []string) {
	lab.With(string(path), number, func(request *gitlabstandin.MergeRequest) {
		Expect(request.Commands).To(BeEmpty())
		texts = []string{request.Description}
		for _, note := range request.Notes {
			texts = append(texts, note.Body)
		}
	})
	return texts
}

type onGitea string

func (name onGitea) create() string {
	answered(tea.Person.CreateRepo(sdk.CreateRepoOption{Name: string(name), Private: true, DefaultBranch: "main"}))
	return tea.Login() + "/" + giteaserver.User + "/" + string(name) + ".git"
}

func (name onGitea) merge(number int) (sha, by string) {
	return must(tea.Merge(ctx, string(name), number, sdk.MergeStyleSquash)), giteaserver.User
}

func (name onGitea) texts(number int) []string {
	texts := []string{answered(tea.Person.GetPullRequest(giteaserver.User, string(name), int64(number))).Body}
	for _, comment := range answered(tea.Person.ListIssueComments(giteaserver.User, string(name), int64(number), sdk.ListIssueCommentOptions{})) {
		texts = append(texts, comment.Body)
	}
	return texts
}

// checkout is a person's own copy of a repository.
type checkout struct{ dir, url string }

func newCheckout(url string) checkout {
	c := checkout{GinkgoT().TempDir(), url}
	c.git("init", "--quiet", "--initial-branch=main")
	return c
}

func (c checkout) git(args ...string) string {
	GinkgoHelper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Person", "-c", "user.email=person@example.com"}, args...)...)
	cmd.Dir, cmd.Env = c.dir, []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(output))
	return strings.TrimSpace(string(output))
}

// push commits a file on top of what was committed last, and pushes that to branches.
func (c checkout) push(name, text string, branches ...string) (sha string) {
	GinkgoHelper()
	Expect(os.MkdirAll(filepath.Dir(filepath.Join(c.dir, name)), 0o750)).To(Succeed())
	Expect(os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600)).To(Succeed())
	c.git("add", name)
	c.git("commit", "--quiet", "--message", "Write "+name)
	args := []string{"push", "--quiet", c.url}
	for _, branch := range branches {
		args = append(args, "HEAD:refs/heads/"+branch)
	}
	c.git(args...)
	return c.git("rev-parse", "HEAD")
}
