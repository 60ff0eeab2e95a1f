package pullrequest_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/integrations/git"
	"github.com/countersign/countersign/integrations/github"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/secretfile"
	"github.com/countersign/countersign/internal/writeback"
	standin "github.com/countersign/countersign/test/standins/github"
	kinds "github.com/countersign/countersign/test/standins/gitops"
)

const childArgument, repository = "git-worker", "org/apps"

var errKilled = errors.New("killed")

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

// process is one life of a publisher's caller. It has the real Git and host, and dies at a point around one of its writes.
type process struct {
	forge.Host
	git  forge.Git
	disk *disk
	pull *v1.PullRequest
	// dieAt is such as "after push". Once it has been reached, nothing more is written.
	dieAt string
	dead  bool
}

// disk is what outlasts a process.
type disk struct {
	pull     *v1.PullRequest
	recorded []string
}

func (p *process) reach(point string) error {
	if p.dead = p.dead || point == p.dieAt; p.dead {
		return errKilled
	}
	return nil
}

func (p *process) write(name string, write func() error) error {
	if err := p.reach("before " + name); err != nil {
		return err
	}
	return cmp.Or(write(), p.reach("after "+name))
}

func (p *process) Pull() *v1.PullRequest    { return p.pull }
func (p *process) Set(pull *v1.PullRequest) { p.pull = pull }

func (p *process) Record(_ context.Context, proof forge.Proof) error {
	return p.write("record", func() error {
		p.disk.recorded = append(p.disk.recorded, proof.Commit)
		return nil
	})
}

func (p *process) Store(context.Context) error { return p.store("store") }

func (p *process) store(name string) error {
	return p.write(name, func() error {
		p.disk.pull = p.pull.DeepCopy()
		return nil
	})
}

func (p *process) Run(ctx context.Context, job forge.Job, mayPush func(forge.Proof) (bool, error)) (forge.Proof, error) {
	proof, err := p.git.Run(ctx, job, mayPush)
	return proof, cmp.Or(err, p.reach("after push"))
}

func (p *process) EnsurePullRequest(ctx context.Context, spec forge.PullRequestSpec) (pull forge.PullRequest, err error) {
	err = p.write("open", func() error {
		pull, err = p.Host.EnsurePullRequest(ctx, spec)
		return err
	})
	return pull, err
}

func (p *process) ClosePullRequest(ctx context.Context, repository string, number int, comment string) error {
	return p.write("close", func() error { return p.Host.ClosePullRequest(ctx, repository, number, comment) })
}

func (p *process) DeleteBranch(ctx context.Context, repository, branch string) error {
	return p.write("delete", func() error { return p.Host.DeleteBranch(ctx, repository, branch) })
}

func (*process) ServerVersion() (*version.Info, error) {
	return &version.Info{GitVersion: "v1.34.0"}, nil
}

func (*process) ServerGroupsAndResources() ([]*metav1.APIGroup, []*metav1.APIResourceList, error) {
	return nil, nil, nil
}

// scene is a repository on the stand-in for GitHub, and a draft of two changes to it.
type scene struct {
	*WithT
	ctx    context.Context
	server *standin.Server
	client *github.Client
	draft  *pullrequest.Draft
	disk   disk
}

func newScene(t *testing.T) *scene {
	s := &scene{WithT: NewWithT(t), ctx: t.Context()}
	var err error
	s.server, err = standin.New()
	s.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(s.server.Close)
	url, _, err := s.server.Commit(repository, map[string]string{"shop/web.yaml": kinds.Deployment})
	s.Expect(err).NotTo(HaveOccurred())
	token := filepath.Join(t.TempDir(), "token")
	s.Expect(os.WriteFile(token, []byte(s.server.Token), 0o600)).To(Succeed())
	s.client, err = github.New(github.Config{URL: s.server.URL, TokenFile: secretfile.File(token)})
	s.Expect(err).NotTo(HaveOccurred())
	owner := kinds.Object(strings.Replace(kinds.Application, "https://git.example.com/org/apps.git", url, 1))
	s.draft = &pullrequest.Draft{
		Owner: gitops.NewFound(v1.ToolArgoCD, owner, nil, gitops.Source{URL: url, Branch: "main", Path: "shop"}),
		Changes: []writeback.Change{
			{Target: gitops.RefOf(kinds.Object(kinds.Deployment)), Fields: []v1.FieldChange{{Path: "/spec/replicas", Before: "2", After: "3"}}},
			{Object: kinds.Object("{apiVersion: v1, kind: ConfigMap, metadata: {name: extra, namespace: shop}}")},
		},
		Branch: pullrequest.Branch("prod", "web", "0123456789ab"), Time: time.Unix(1e9, 0), Story: pullrequest.Story{Title: "Scale"},
	}
	return s
}

func (s *scene) start(dieAt string) (*process, pullrequest.Publisher) {
	self, err := os.Executable()
	s.Expect(err).NotTo(HaveOccurred())
	worker := git.NewWorkerFor([]string{self, childArgument}, git.GitHub{Client: s.client}, nil, git.Limits{Time: time.Minute, Memory: 1 << 30, Size: 1 << 20, Jobs: 1})
	p := &process{Host: git.GitHub{Client: s.client}, git: worker, disk: &s.disk, pull: s.disk.pull.DeepCopy(), dieAt: dieAt}
	return p, pullrequest.Publisher{Git: p, Host: p, Discovery: p}
}

// sync runs a new process, which stores the result if it gets that far.
func (s *scene) sync(dieAt string) (pullrequest.News, error) {
	p, publisher := s.start(dieAt)
	news, err := publisher.Sync(s.ctx, p, func(context.Context) (*pullrequest.Draft, error) { return s.draft, nil })
	if tip := s.tip(); slices.Contains(s.disk.recorded, tip) {
		s.Expect(s.disk.pull).To(HaveField("Commits", ContainElement(tip)), "a commit was pushed before it was stored")
	}
	if err != nil {
		return pullrequest.News{}, err
	}
	return news, p.store("result")
}

func (s *scene) tip() string { return s.server.Branches(repository)[s.draft.Branch] }

// moveBase changes the edited file, so that the pull request needs another commit.
func (s *scene) moveBase() {
	_, _, err := s.server.Commit(repository, map[string]string{"shop/web.yaml": "# After " + s.server.Branches(repository)["main"] + kinds.Deployment})
	s.Expect(err).NotTo(HaveOccurred())
}

// expectOpen runs a process to its end, and finds one pull request whose branch is a recorded commit on the tip of the base.
func (s *scene) expectOpen() {
	s.Expect(s.sync("")).To(HaveField("State", pullrequest.Open))
	tip := s.tip()
	s.Expect(s.server.Pulls()).To(ConsistOf(And(HaveField("State", standin.Open), HaveField("Body", ContainSubstring(tip)))))
	s.Expect(s.disk.recorded).To(ContainElement(tip))
	s.Expect(s.disk.pull).To(And(HaveField("Number", 1), HaveField("Head", tip)))
	s.Expect(s.server.Git(repository, "rev-parse", tip+"^")).To(HavePrefix(s.server.Branches(repository)["main"]))
	s.Expect(s.server.Git(repository, "diff", "main", tip)).To(And(ContainSubstring("+  replicas: 3"), ContainSubstring("extra")))
}

func (s *scene) amend() string {
	theirs, err := s.server.CommitTo(repository, s.draft.Branch, map[string]string{"NOTES.md": "Mine\n"})
	s.Expect(err).NotTo(HaveOccurred())
	return theirs
}

func atEach(t *testing.T, points []string, test func(s *scene, point string)) {
	for _, point := range points {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			test(newScene(t), point)
		})
	}
}

// Nothing is written between the end of one write and the start of the next, so each of these is also before the next.
var aroundEachWrite = []string{"before record", "after record", "after store", "after push", "after open", "after result"}

func TestAKilledPublisherOpensOnePullRequestAndKeepsItProven(t *testing.T) {
	atEach(t, aroundEachWrite, func(s *scene, point string) {
		for range 2 {
			s.Expect(s.sync(point)).Error().To(MatchError(errKilled))
			s.moveBase()
			s.expectOpen()
			s.moveBase()
		}
	})
}

func TestAKilledPublisherOverwritesNobodysCommit(t *testing.T) {
	atEach(t, aroundEachWrite, func(s *scene, point string) {
		s.Expect(s.sync(point)).Error().To(MatchError(errKilled))
		theirs := s.amend()
		s.moveBase()
		if news, err := s.sync(""); err == nil {
			s.Expect(news.State).To(Equal(pullrequest.Amended))
		} else {
			s.Expect(err).To(MatchError(ContainSubstring("holds a commit that is not Countersign's")))
		}
		p, publisher := s.start("")
		s.Expect(publisher.Withdraw(s.ctx, p.pull, "Not needed.")).To(BeZero())
		s.Expect(s.tip()).To(Equal(theirs))
	})
}

func TestWhatEndedWhileThePublisherWasDownIsNotOpenedAgain(t *testing.T) {
	atEach(t, []string{"merged", "closed"}, func(s *scene, end string) {
		s.Expect(s.sync("after open")).Error().To(MatchError(errKilled))
		want := pullrequest.News{State: pullrequest.Closed}
		var err error
		if end == "merged" {
			want.State, want.Head, want.By = pullrequest.Merged, s.tip(), standin.Merger
			want.Commit, err = s.server.Merge(repository, 1, standin.Squash)
		} else {
			err = s.server.ClosePull(repository, 1)
		}
		s.Expect(err).NotTo(HaveOccurred())
		s.Expect(s.sync("before delete")).Error().To(MatchError(errKilled))
		s.Expect(s.sync("")).To(Equal(want))
		s.Expect(s.server.Pulls()).To(HaveLen(1))
		s.Expect(s.tip()).To(BeEmpty())
	})
}

func TestAKilledWithdrawalIsFinished(t *testing.T) {
	s := newScene(t)
	s.Expect(s.sync("after open")).Error().To(MatchError(errKilled))
	for _, point := range []string{"before close", "after close", "after delete", ""} {
		p, publisher := s.start(point)
		_, err := publisher.Withdraw(s.ctx, p.pull, "Not needed.")
		s.Expect(errors.Is(err, errKilled)).To(Equal(point != ""), "%s: %v", point, err)
	}
	s.Expect(s.server.Pulls()).To(ConsistOf(And(HaveField("State", standin.Closed), HaveField("Comments", HaveLen(1)))))
	s.Expect(s.tip()).To(BeEmpty())
}
