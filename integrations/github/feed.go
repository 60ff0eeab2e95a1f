package github

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"sync"
	"time"
)

// feed watches all the closed pull requests of a repository through one conditional request for its
// newest comments. It only saves requests: when in doubt it has a pull request read.
type feed struct {
	client     *Client
	repository string

	mu      sync.Mutex
	fetched time.Time
	newest  int64
	// latest is each pull request's newest comment on the feed's one page.
	latest map[int]int64
	// read holds the pull requests with no comment since they were claimed, each with the webhook's hint at that time.
	read map[int]string
}

// claim reports whether a pull request may have a comment after the given one. The caller then reads it, or calls release.
func (f *feed) claim(ctx context.Context, number int, after int64, hint string, maxAge time.Duration) (unread bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.client.clock.Since(f.fetched) >= maxAge {
		if err := f.refresh(ctx); err != nil {
			return false, err
		}
	}
	lastHint, read := f.read[number]
	f.read[number] = hint
	return !read || lastHint != hint || f.latest[number] > after, nil
}

func (f *feed) release(number int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.read, number)
}

func (f *feed) refresh(ctx context.Context) error {
	comments, err := get[[]struct {
		ID       int64  `json:"id"`
		IssueURL string `json:"issue_url"`
	}](ctx, f.client, f.repository, fmt.Sprintf("/issues/comments?sort=created&direction=desc&per_page=%d", pageSize))
	if err != nil {
		return fmt.Errorf("reading the newest comments in %s: %w", f.repository, err)
	}
	overflowed := len(comments) == pageSize && comments[pageSize-1].ID > f.newest
	if f.read == nil || overflowed || len(f.read) > rememberedAnswers {
		f.read = map[int]string{}
	}
	known := f.newest
	f.latest, f.fetched = map[int]int64{}, f.client.clock.Now()
	for _, comment := range comments {
		number, _ := strconv.Atoi(path.Base(comment.IssueURL))
		f.latest[number], f.newest = max(f.latest[number], comment.ID), max(f.newest, comment.ID)
		if comment.ID > known {
			delete(f.read, number)
		}
	}
	return nil
}
