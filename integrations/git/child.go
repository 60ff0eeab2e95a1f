package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/writeback"
	"github.com/countersign/countersign/internal/writeback/cache"
	"github.com/countersign/countersign/internal/writeback/hosts"
)

const (
	// maxDiff bounds each diff in an answer.
	maxDiff = 128 << 10
)

// question is the first thing that the child reads. The second, if there is one, is the commit to push.
type question struct {
	forge.Job
	Access accesses
	Dir    string
	Limits Limits
	Logins hosts.Logins
	Cache  cache.Cache
	Author author
	// HostSigns asks for the commit's content.
	HostSigns bool
}

// answer is what the child writes after proving, and again after pushing.
type answer struct {
	Proof   forge.Proof
	Content *forge.Content
	Failure *forge.Failure
}

// Serve is the child process of a Worker: it does one job, and changes process-wide settings for it.
// The process must exit when Serve returns, since a render cannot be interrupted.
func Serve(ctx context.Context) error {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	os.Stdout = os.Stderr // Libraries print warnings.
	var q question
	if err := in.Decode(&q); err != nil {
		return fmt.Errorf("this command is for countersign serve, which sends it a job: %w", err)
	}
	dir, err := os.MkdirTemp(q.Dir, "job")
	if err != nil {
		return err
	}
	// The parent clears up too, unless it was killed.
	defer os.Remove(q.Dir)
	defer os.RemoveAll(dir)
	if err := os.Setenv("TMPDIR", dir); err != nil {
		return err
	}
	signal.Ignore(syscall.SIGPIPE)

	// The input ends when the parent is done or dead. Either way nothing may be pushed afterwards.
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	toPush := make(chan string, 1)
	go func() {
		var commit string
		if in.Decode(&commit) == nil {
			toPush <- commit
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
		stop(nil)
	}()
	go func() {
		if writeback.ExceedsMemory(ctx, q.Limits.Memory) {
			stop(lasting("cloning and rendering took more than %d MiB of memory; raise --git-max-memory", q.Limits.Memory>>20))
		}
	}()

	answers := make(chan answer, 2)
	go q.work(ctx, toPush, answers)
	for {
		select {
		case a := <-answers:
			if ctx.Err() != nil {
				continue // The cause says more than the work that it interrupted.
			}
			if err := out.Encode(a); err != nil {
				return err
			}
		case <-ctx.Done():
			return out.Encode(answer{Failure: q.failure(context.Cause(ctx))})
		}
	}
}

func (q *question) work(ctx context.Context, toPush <-chan string, answers chan<- answer) {
	writeback.SealNetwork()
	if err := q.confine(); err != nil {
		answers <- answer{Failure: q.failure(err)}
		return
	}
	proof := forge.Proof{Repository: q.Repository}
	cloned, err := q.clone(ctx, &proof)
	if err == nil {
		err = q.fetchOthers(ctx)
	}
	if err = q.explain(err); err == nil {
		err = q.prove(ctx, cloned, &proof)
	}
	var content *forge.Content
	if err == nil && q.HostSigns {
		content, err = cloned.forHost()
		err = fault.WithDiff(err, proof.Diff)
	}
	answers <- answer{Proof: proof, Content: content, Failure: q.failure(err)}
	if err == nil && proof.Commit != "" {
		err := cloned.push(ctx, q.Commit.Branch, <-toPush, proof.BranchSHA)
		answers <- answer{Proof: proof, Failure: q.failure(q.explain(err))}
	}
}

func (q *question) clone(ctx context.Context, proof *forge.Proof) (*clone, error) {
	origin, err := q.remote(ctx, q.Repository)
	if err != nil {
		return nil, err
	}
	proof.Base = cmp.Or(q.Base, origin.head)
	if _, ok := origin.tips[proof.Base]; !ok {
		return nil, refused("%s has no branch %q. If that is a tag, the source is pinned and a merge would not move it.", q.Repository, proof.Base)
	}
	q.Request.Branch, q.Request.DefaultBranch = proof.Base, origin.head
	if q.Commit != nil && !origin.tips[q.Commit.Branch].IsZero() {
		proof.BranchSHA = origin.tips[q.Commit.Branch].String()
	}
	return origin.clone(ctx, proof.Base, q.At)
}

func (q *question) prove(ctx context.Context, cloned *clone, proof *forge.Proof) (err error) {
	proof.BaseSHA, q.Request.Tree = cloned.base.Commit.String(), cloned.files
	if q.RenderOnly {
		if proof.Originals, err = writeback.RenderedAll(ctx, q.Request); err == nil {
			proof.Original = proof.Originals[0]
		}
		return err
	}
	if q.Exact {
		if err := q.checkInStep(ctx); err != nil {
			return err
		}
	}
	result, err := writeback.Plan(ctx, q.Request)
	if _, refusal := errors.AsType[*writeback.Refusal](err); refusal && len(q.Others) > 0 {
		_, unrendered := writeback.Rendered(ctx, q.Request, q.Request.Changes[0].Target)
		proof.Renders = unrendered == nil
	}
	if err != nil || len(result.Files) == 0 {
		return err
	}
	proof.Renders, proof.Diff, proof.Consequences = true, cut(result.Diff), result.Consequences
	if len(result.Originals) > 0 {
		proof.Original, proof.Target = result.Originals[0], result.Targets[0]
		proof.Originals, proof.Targets = result.Originals, result.Targets
	}
	digest := sha256.New()
	for _, file := range result.Files {
		proof.Files = append(proof.Files, file.Path)
		fmt.Fprintf(digest, "%q %x %x\n", file.Path, sha256.Sum256(file.Before), sha256.Sum256(file.After))
	}
	proof.Causes = result.Causes
	proof.Edit, proof.RenderedDiff, proof.Checked = fmt.Sprintf("sha256:%x", digest.Sum(nil)), cut(result.RenderedDiff), result.Checked
	if q.Commit != nil {
		proof.Commit, err = cloned.commit(result.Files, *q.Commit, q.Author)
	}
	return err
}

// failure turns an error into what the parent may show.
func (q *question) failure(err error) *forge.Failure {
	if err == nil {
		return nil
	}
	failure := forge.Failure{Message: err.Error()}
	if known, ok := errors.AsType[*forge.Failure](err); ok {
		failure = *known
	}
	if refusal, ok := errors.AsType[*writeback.Refusal](err); ok {
		failure = forge.Failure{Message: refusal.Reason, Diff: cut(refusal.Diff), Refused: true, Absent: refusal.Absent, Change: refusal.Change}
		if len(refusal.Consequences) > 0 {
			failure.Message = "The edit would change more than this pull request may."
		}
		for _, consequence := range refusal.Consequences {
			failure.Message += " " + writeback.Describe(consequence) + "."
		}
	}
	if !failure.Refused {
		failure.Message = "repository " + q.Repository + ": " + failure.Message
	}
	// A host may quote the request in its error page.
	failure.Message = cut(q.Access.redact(failure.Message))
	return &failure
}

func cut(text string) string {
	if len(text) <= maxDiff {
		return text
	}
	return strings.ToValidUTF8(text[:maxDiff], "") + "\n… (cut short)\n"
}
