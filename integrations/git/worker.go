package git

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/semaphore"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/writeback/cache"
	"github.com/countersign/countersign/internal/writeback/hosts"
)

const (
	maxAnswers = 8 << 20
	maxStderr  = 1 << 10
)

// inherited are the only variables that the child gets: those that say how to reach a host and trust it.
var inherited = []string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"}

// Limits bound the jobs.
type Limits struct {
	// Time is how long one job may run, not counting its wait for a turn.
	Time time.Duration
	// Memory is the most bytes that one job may hold.
	Memory int64
	// Size is the most bytes that a repository may take, as a download and as files, and that a plan's remote bases may take together.
	Size int64
	// Cache is the most bytes of repositories and charts that are kept between jobs. Zero keeps none.
	Cache int64
	// Jobs is how many may run at once.
	Jobs int
}

// Worker runs each job in a child process of its own.
type Worker struct {
	// CredentialsFile, if set, holds logins for the chart hosts. It is read for each job.
	CredentialsFile string
	// Author makes the commits, except where the host does.
	Author Author

	command    []string
	remotes    Remotes
	chartHosts []string
	limits     Limits
	turns      *semaphore.Weighted
}

// NewWorker is NewWorkerFor with one host.
func NewWorker(command []string, host Host, chartHosts []string, limits Limits) *Worker {
	return NewWorkerFor(command, oneHost{host}, chartHosts, limits)
}

// NewWorkerFor returns a worker. The command must call Serve. Charts may be downloaded from chartHosts alone,
// and remote Kustomize bases from those and from the host of the job's repository.
func NewWorkerFor(command []string, remotes Remotes, chartHosts []string, limits Limits) *Worker {
	return &Worker{
		Author:  Author{Name: DefaultAuthorName, Email: DefaultAuthorEmail},
		command: command, remotes: remotes, chartHosts: chartHosts, limits: limits, turns: semaphore.NewWeighted(int64(limits.Jobs)),
	}
}

// Run clones, plans and proves. If the job makes a commit, Run asks mayPush and then pushes it, provided that
// the branch still holds the proof's BranchSHA. With a *forge.Failure, the proof says how far the job got.
func (w *Worker) Run(ctx context.Context, job forge.Job, mayPush func(forge.Proof) (bool, error)) (forge.Proof, error) {
	if err := w.turns.Acquire(ctx, 1); err != nil {
		return forge.Proof{}, err
	}
	defer w.turns.Release(1)
	access, err := accessFor(ctx, w.remotes, job)
	if err != nil {
		return forge.Proof{}, err
	}
	logins, err := hosts.ReadLogins(w.CredentialsFile)
	if err != nil {
		return forge.Proof{}, err
	}
	// Only a job that makes a commit of its own gets the key.
	signer, by := access[job.Repository].Signer, author{Name: w.Author.Name, Email: w.Author.Email}
	if job.Commit != nil && signer == nil {
		if by, err = w.Author.read(); err != nil {
			return forge.Proof{}, err
		}
	}
	// With a fixed name, a server that was killed finds its cache again, and leaves no second one on the volume.
	kept, err := cache.At(filepath.Join(os.TempDir(), fmt.Sprintf("countersign.%d.cache", os.Getuid())), w.limits.Cache)
	if err != nil {
		return forge.Proof{}, fmt.Errorf("making room for the cache (set TMPDIR to a writable folder): %w", err)
	}
	dir, err := os.MkdirTemp("", "countersign-")
	if err != nil {
		return forge.Proof{}, fmt.Errorf("making room for a clone (set TMPDIR to a writable folder): %w", err)
	}
	defer os.RemoveAll(dir)

	ctx, cancel := context.WithTimeoutCause(ctx, w.limits.Time,
		lasting("repository %s: cloning and rendering took more than %s; try again, or raise --git-timeout", job.Repository, w.limits.Time))
	defer cancel()
	job.Request.AllowedHosts = w.chartHosts
	process, err := w.start(ctx, dir, access)
	if err != nil {
		return forge.Proof{}, fmt.Errorf("starting the process that clones and renders: %w", err)
	}
	defer process.end()
	proven, err := process.ask(ctx, question{
		Job: job, Access: access, Dir: dir, Limits: w.limits, Logins: logins, Cache: kept, Author: by, HostSigns: job.Commit != nil && signer != nil,
	})
	if err != nil || proven.Proof.Commit == "" {
		return proven.Proof, err
	}
	return process.push(ctx, proven, signer, mayPush)
}

// push asks mayPush, and has the child push its own commit or the one that the host has signed. The host is asked only
// on demand, as most proofs lead to no push.
func (p *process) push(ctx context.Context, proven answer, signer forge.Signer, mayPush func(forge.Proof) (bool, error)) (forge.Proof, error) {
	proof, offer := proven.Proof, proven.Proof
	if content := proven.Content; content != nil {
		content.Pushed = proof.BranchSHA
		offer.Sign = func(ctx context.Context) (_ string, err error) {
			proof.Commit, err = signer.SignedCommit(ctx, proof.Repository, *content)
			return proof.Commit, err
		}
	}
	if push, err := mayPush(offer); err != nil || !push {
		return proof, err
	}
	// To Git, anything else would mean that the branch is to be deleted.
	if !plumbing.IsHash(proof.Commit) {
		return proof, fmt.Errorf("the host of %s named no commit", proof.Repository)
	}
	_, err := p.ask(ctx, proof.Commit)
	return proof, err
}

// process is a running child.
type process struct {
	cmd    *exec.Cmd
	in     *json.Encoder
	out    *json.Decoder
	stderr head
	access accesses
}

func (w *Worker) start(ctx context.Context, dir string, access accesses) (*process, error) {
	p := &process{cmd: exec.CommandContext(ctx, w.command[0], w.command[1:]...), access: access}
	p.cmd.Dir, p.cmd.Stderr, p.cmd.Env = dir, &p.stderr, []string{"HOME=" + dir, "TMPDIR=" + dir}
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			p.cmd.Env = append(p.cmd.Env, name+"="+value)
		}
	}
	in, inErr := p.cmd.StdinPipe()
	out, outErr := p.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p.in, p.out = json.NewEncoder(in), json.NewDecoder(io.LimitReader(out, maxAnswers))
	return p, p.cmd.Start()
}

func (p *process) ask(ctx context.Context, message any) (answer, error) {
	// A child that stops reading may have left an answer, and if not, that shows next.
	_ = p.in.Encode(message)
	var a answer
	switch err := p.out.Decode(&a); {
	case err != nil && ctx.Err() != nil:
		return a, context.Cause(ctx)
	case err != nil:
		p.end()
		return a, lasting("the process that clones and renders ended without an answer (%s): %s", p.cmd.ProcessState, p.access.redact(string(p.stderr)))
	case a.Failure != nil:
		return a, a.Failure
	}
	return a, nil
}

// end may be called twice. Its errors only say that the child was killed or had ended.
func (p *process) end() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxStderr-len(*h))]...)
	return len(p), nil
}
