package web

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// A page of all clusters waits briefWait for its members, and a page of one longWait.
const briefWait, longWait = 3 * time.Second, 25 * time.Second

// share is what one cluster adds to a page.
type share[T any] struct {
	cluster
	value T
}

// across reads each cluster that the page's address asks for, side by side. A member may serve anything or nothing, so
// its failure and its silence are only warnings. A read may outlast the request, and so must not touch the visit.
func across[T any](v *visit, clusters []cluster, read func(context.Context, cluster) (T, error)) (shares []share[T], err error) {
	type result struct {
		value T
		err   error
	}
	wait := briefWait
	if name := v.Form.Get("cluster"); name != "" {
		wait, clusters = longWait, slices.DeleteFunc(slices.Clone(clusters), func(c cluster) bool { return c.Name != name })
		if len(clusters) == 0 {
			return nil, noCluster(name)
		}
	}
	patient, cancel := context.WithTimeout(v.Context(), wait)
	defer cancel()
	results := make([]chan result, len(clusters))
	for i, c := range clusters {
		if results[i] = make(chan result, 1); c.Prefix != "" && c.gate != nil {
			go func() {
				var r result
				defer func() {
					if cause := recover(); cause != nil {
						r.err = fmt.Errorf("%v", cause)
					}
					results[i] <- r
				}()
				r.value, r.err = read(patient, c)
			}()
		}
	}
	for i, c := range clusters {
		var r result
		switch {
		case c.Prefix == "":
			if r.value, err = read(v.Context(), c); err != nil {
				return nil, err
			}
		case c.gate == nil:
			v.warnings = append(v.warnings, c.Stale())
			continue
		case len(results[i]) > 0:
			r = <-results[i]
		default:
			select {
			case r = <-results[i]:
			case <-patient.Done():
				r.err = patient.Err()
			}
		}
		if r.err != nil {
			log.FromContext(v.Context()).Error(r.err, "A page leaves a member out", "member", c.Name)
			v.warnings = append(v.warnings, fmt.Sprintf("Cluster %s could not be read just now, so nothing of it is shown.", c.Name))
			continue
		} else if c.Trouble != "" {
			v.warnings = append(v.warnings, c.Stale())
		}
		shares = append(shares, share[T]{c, r.value})
	}
	return shares, nil
}
