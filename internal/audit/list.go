package audit

import (
	"context"
	"errors"
	"fmt"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// For each page, etcd counts all the keys that are left. So pages are as long as memory allows,
// judging by the sizes in the page before.
const (
	firstPageSize = 100
	maxPageSize   = 2000
	pageBytes     = 4 << 20
	// serverPageSize is for the server, which has less memory to spare for a page of large segments.
	serverPageSize = 16
)

type page struct {
	v1alpha1.AuditSegmentList
	err error
}

// segments returns what is stored outside packs, in order and unchecked.
func segments(ctx context.Context, c client.Reader, options ...client.ListOption) iter.Seq2[*v1alpha1.AuditSegment, error] {
	return func(yield func(*v1alpha1.AuditSegment, error) bool) {
		for page, err := range pages(ctx, c, options...) {
			if err != nil {
				yield(nil, err)
			}
			for i := range page {
				if !yield(&page[i], nil) {
					return
				}
			}
		}
	}
}

// pages returns at least one page, or an error. The API server makes the next page while the caller works through one.
func pages(ctx context.Context, c client.Reader, options ...client.ListOption) iter.Seq2[[]v1alpha1.AuditSegment, error] {
	return func(yield func([]v1alpha1.AuditSegment, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		coming := make(chan *page, 1)
		coming <- readPage(ctx, c, "", firstPageSize, options)
		for more := true; more; {
			p := <-coming
			if p.err != nil {
				yield(nil, fmt.Errorf("reading the audit log: %w", p.err))
				return
			}
			if more = p.Continue != ""; more {
				size := p.nextSize()
				go func() { coming <- readPage(ctx, c, p.Continue, size, options) }()
			}
			if !yield(p.Items, nil) {
				return
			}
		}
	}
}

func readPage(ctx context.Context, c client.Reader, token string, size int, options []client.ListOption) *page {
	p := &page{}
	p.err = c.List(ctx, &p.AuditSegmentList, append([]client.ListOption{client.Limit(size), client.Continue(token)}, options...)...)
	// A slow reader outlives the list's snapshot. Segments never change, so it can go on in a newer one.
	var status apierrors.APIStatus
	if apierrors.IsResourceExpired(p.err) && errors.As(p.err, &status) && status.Status().Continue != "" {
		p.Continue, p.err = status.Status().Continue, nil
	}
	return p
}

func (p *page) nextSize() int {
	if len(p.Items) == 0 {
		return firstPageSize
	}
	bytes := 0
	for i := range p.Items {
		bytes += segmentOverhead
		for _, record := range p.Items[i].Spec.Records {
			bytes += len(record)
		}
	}
	return min(maxPageSize, 1+pageBytes*len(p.Items)/bytes)
}
