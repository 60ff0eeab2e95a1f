package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/countersign/countersign/internal/writeback/cache"
	"github.com/countersign/countersign/internal/writeback/hosts"
)

const maxPageSize = 1 << 10

// ErrNoCommit reports a commit that the host does not give out.
var ErrNoCommit = errors.New("the repository has no such commit")

// StatusError is a host's refusal of a request.
type StatusError struct {
	URL  *url.URL
	Code int
	// Page is the start of the answer, which may quote the request's credentials.
	Page string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s answered %d %s", e.URL.Host, e.Code, http.StatusText(e.Code))
}

// Remote is a repository on a host. It is not safe for concurrent use.
//
// It holds the exchange with the host itself, in go-git's messages. go-git's own fetch never asks for a thin pack,
// and without that a host answers a shallow fetch with all of the commit's files.
type Remote struct {
	// URL is the repository's address.
	URL string
	// Client decides which hosts are reached, and adds the credentials.
	Client *http.Client
	// Cache keeps the repository's snapshots, in Group.
	Cache cache.Cache
	Group string

	refs *packp.AdvRefs
	// moved is the address after redirects.
	moved string
}

// Refs returns the branches and tags. The host is asked once.
func (r *Remote) Refs(ctx context.Context, limit int64) (*packp.AdvRefs, error) {
	if r.refs != nil {
		return r.refs, nil
	}
	answer, err := r.send(ctx, http.MethodGet, r.URL+"/info/refs?service="+transport.UploadPackServiceName, nil, limit)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	refs := packp.NewAdvRefs()
	switch err := refs.Decode(answer); {
	case answer.broken != nil:
		return nil, answer.broken
	case errors.Is(err, packp.ErrEmptyAdvRefs), err == nil && refs.IsEmpty():
		return nil, transport.ErrEmptyRemoteRepository
	case err != nil:
		return nil, fmt.Errorf("%s does not answer as a Git repository", answer.from.Host)
	}
	moved := url.URL{Scheme: answer.from.Scheme, Host: answer.from.Host, Path: strings.TrimSuffix(answer.from.Path, "/info/refs")}
	r.refs, r.moved = refs, moved.String()
	return refs, nil
}

// Fetch returns a commit. It asks the host nothing if the cache has the commit, and otherwise only for
// what the repository's latest snapshot lacks. Neither the download nor the snapshot may pass limit.
func (r *Remote) Fetch(ctx context.Context, commit plumbing.Hash, limit int64) (*Snapshot, error) {
	if kept := load(r.Cache.Open(r.key(commit))); kept != nil {
		if kept.Size > limit {
			return nil, errors.Join(ErrTooLarge, kept.Close())
		}
		return kept, nil
	}
	if _, err := r.Refs(ctx, limit); err != nil {
		return nil, err
	}
	if latest := load(r.Cache.Latest(r.Group)); latest != nil {
		defer latest.Close()
		// A host may leave out more than that snapshot holds, and is then asked for everything.
		if fetched, err := r.build(ctx, commit, latest, limit); !errors.Is(err, plumbing.ErrObjectNotFound) {
			return fetched, err
		}
	}
	return r.build(ctx, commit, &Snapshot{}, limit)
}

func (r *Remote) key(commit plumbing.Hash) cache.Key {
	return cache.Key{Group: r.Group, Name: commit.String()}
}

func (r *Remote) build(ctx context.Context, commit plumbing.Hash, earlier *Snapshot, limit int64) (*Snapshot, error) {
	draft, err := r.Cache.Create()
	if err != nil {
		return nil, err
	}
	b := &builder{Snapshot: &Snapshot{file: draft, objects: map[plumbing.Hash]extent{}}, draft: draft, earlier: earlier, limit: limit}
	if err = r.download(ctx, commit, b); err == nil {
		err = b.complete(commit)
	}
	if err == nil {
		err = draft.Keep(r.key(commit))
	}
	if err != nil {
		return nil, errors.Join(err, draft.Close())
	}
	return b.Snapshot, nil
}

func (r *Remote) download(ctx context.Context, commit plumbing.Hash, into *builder) error {
	request := packp.NewUploadPackRequestFromCapabilities(r.refs.Capabilities)
	request.Wants, request.Depth = []plumbing.Hash{commit}, packp.DepthCommits(1)
	if had := into.earlier.Commit; !had.IsZero() {
		request.Haves, request.Shallows = []plumbing.Hash{had}, []plumbing.Hash{had}
	}
	var question bytes.Buffer
	err := errors.Join(request.Capabilities.Set(capability.Shallow), request.UploadRequest.Encode(&question),
		request.UploadHaves.Encode(&question, false), pktline.NewEncoder(&question).EncodeString("done\n"))
	if err != nil {
		return err
	}
	answer, err := r.send(ctx, http.MethodPost, r.moved+"/"+transport.UploadPackServiceName, &question, into.limit)
	if err != nil {
		return err
	}
	defer answer.Close()
	response := packp.NewUploadPackResponse(request)
	if err = response.Decode(answer); err == nil {
		err = into.unpack(packOf(response, request.Capabilities))
	}
	if line, ok := errors.AsType[*pktline.ErrorLine](err); ok && strings.Contains(line.Text, "not our ref") {
		return ErrNoCommit
	}
	switch {
	case err == nil, errors.Is(err, ErrTooLarge):
		return err
	case answer.broken != nil:
		return answer.broken
	}
	return fmt.Errorf("%w: its pack cannot be read: %w", hosts.ErrUnavailable, err)
}

func packOf(response io.Reader, agreed *capability.List) io.Reader {
	switch {
	case agreed.Supports(capability.Sideband64k):
		return sideband.NewDemuxer(sideband.Sideband64k, response)
	case agreed.Supports(capability.Sideband):
		return sideband.NewDemuxer(sideband.Sideband, response)
	}
	return response
}

func (r *Remote) send(ctx context.Context, method, location string, body io.Reader, limit int64) (*answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, location, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "git/countersign") // Some hosts show a web page to any other.
	if body != nil {
		request.Header.Set("Content-Type", "application/x-git-upload-pack-request")
		request.Header.Set("Accept", "application/x-git-upload-pack-result")
	}
	response, err := r.Client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		page, _ := io.ReadAll(io.LimitReader(response.Body, maxPageSize))
		if len(page) == maxPageSize { // It is cut between words, since part of a token could not be hidden.
			page = page[:bytes.LastIndexAny(page, " \n")+1]
		}
		return nil, &StatusError{URL: response.Request.URL, Code: response.StatusCode, Page: strings.TrimSpace(string(page))}
	}
	return &answer{ReadCloser: response.Body, from: response.Request.URL, left: limit}, nil
}

// answer is a bounded body. It keeps the error that broke it off, of which go-git would keep only the text.
type answer struct {
	io.ReadCloser
	from   *url.URL
	left   int64
	broken error
}

func (a *answer) Read(p []byte) (int, error) {
	n, err := a.ReadCloser.Read(p)
	if a.left -= int64(n); a.left < 0 {
		n, err = 0, ErrTooLarge
	}
	if err != nil && !errors.Is(err, io.EOF) {
		a.broken = err
	}
	return n, err
}
