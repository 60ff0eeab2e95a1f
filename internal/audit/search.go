package audit

import (
	"context"
	"fmt"
	"iter"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

const (
	packsPerPage = 4
	// anyVersion lets the API server answer from its cache as it is. With "0" it would also ignore the limit.
	anyVersion = "1"
)

// packs returns the packs that match and reach beyond a segment, in order and unchecked. It misses
// none up to the one that holds the segment needed. Newer ones may or may not come.
func packs(ctx context.Context, c client.Reader, after, needed int64, q query) iter.Seq2[*v1alpha1.AuditPack, error] {
	return func(yield func(*v1alpha1.AuditPack, error) bool) {
		s := &search{client: c, needed: needed, query: q}
		for more := true; more; {
			found, last, err := s.next(ctx, after)
			// The kind is unknown until an upgrade's CRDs are applied, and nothing is packed before.
			if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
				return
			} else if err != nil {
				yield(nil, fmt.Errorf("reading the packed audit log: %w", err))
				return
			}
			from := after
			for i := range found {
				if after = max(after, found[i].Spec.Last); !yield(&found[i], nil) {
					return
				}
			}
			more = after > from && !last
		}
	}
}

// search finds packs in the API server's cache. An ordinary list, and any with a continue token, may
// make it read every pack from etcd just to look at the labels.
type search struct {
	client client.Reader
	needed int64
	query  query
	// version is how new the cache must be. It is nil until known, and empty if the cache will not do.
	version *string
}

func (s *search) next(ctx context.Context, after int64) (found []v1alpha1.AuditPack, last bool, err error) {
	if len(s.query) == 0 {
		found = make([]v1alpha1.AuditPack, 1)
		if err := s.client.Get(ctx, client.ObjectKey{Name: segmentName(after + 1)}, &found[0]); !apierrors.IsNotFound(err) {
			return found, false, err
		}
	}
	if s.version == nil {
		// Packs are made in order, so a cache that has the needed one has all before it.
		if found, _, err = s.list(ctx, s.needed-1, nil, anyVersion, 1); err != nil {
			return nil, false, err
		}
		if s.version = new(""); len(found) > 0 {
			*s.version = found[0].ResourceVersion
		}
	}
	return s.list(ctx, after, s.query, *s.version, packsPerPage)
}

func (s *search) list(ctx context.Context, after int64, q query, version string, limit int64) (found []v1alpha1.AuditPack, last bool, err error) {
	options := &client.ListOptions{Limit: limit}
	if options.LabelSelector, err = labels.Parse(strings.Join(append(query{fmt.Sprint(labelLast, ">", max(0, after))}, q...), ",")); err != nil {
		return nil, false, err
	}
	if version != "" {
		options.Raw = &metav1.ListOptions{ResourceVersion: version, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
	}
	var list v1alpha1.AuditPackList
	err = s.client.List(ctx, &list, options)
	return list.Items, list.Continue == "", err
}

// holding returns the pack that holds a segment.
func holding(ctx context.Context, c client.Reader, sequence int64) (*v1alpha1.AuditPack, error) {
	for pack, err := range packs(ctx, c, sequence-1, sequence, nil) {
		if err != nil || pack.Spec.First <= sequence && sequence <= pack.Spec.Last {
			return pack, err
		}
		break
	}
	return nil, missing(sequence, sequence)
}
