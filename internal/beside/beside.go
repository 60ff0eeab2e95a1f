// Package beside runs reads that do not depend on each other side by side.
package beside

import (
	"cmp"
	"sync"

	"golang.org/x/sync/errgroup"
)

// width is how many requests one batch has under way, so that it leaves the API server to others too.
const width = 8

// Start begins a read, and returns the way to wait for its answer. If nobody waits, the read outlasts its caller.
func Start[T any](read func() (T, error)) func() (T, error) {
	await := sync.OnceValues(read)
	go func() { _, _ = await() }()
	return await
}

// Each checks all items, and returns the error of the first in their order, as a loop would.
func Each[T any](items []T, check func(T) error) error {
	var group errgroup.Group
	group.SetLimit(width)
	errs := make([]error, len(items))
	for i, item := range items {
		group.Go(func() error {
			errs[i] = check(item)
			return nil
		})
	}
	return cmp.Or(group.Wait(), cmp.Or(errs...))
}
