package members

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/text/clip"
	"github.com/countersign/countersign/internal/ui/cli"
)

// maxText bounds an error's text and a table's cell, which may be the member's own.
const maxText = 600

// Answer is what one cluster gave.
type Answer[T any] struct {
	Cluster
	// Value is zero if there is a Failure.
	Value T
	// Failure is one line of plain text.
	Failure string
}

// Read reads one cluster. It may be left running once its time is up, so it must hand over its result only by returning it.
type Read[T any] func(context.Context, Cluster, client.WithWatch) (T, error)

// Ask reads all clusters side by side, and returns their answers in order.
func Ask[T any](ctx context.Context, clusters []Cluster, read Read[T]) ([]Answer[T], error) {
	answers := make([]Answer[T], len(clusters))
	var all sync.WaitGroup
	for i, cluster := range clusters {
		all.Go(func() {
			answers[i].Cluster = cluster
			if value, err := ask(ctx, cluster, read); err != nil {
				answers[i].Failure = cli.Line(clip.Text(err.Error(), maxText))
				if advice := proposer.Advice(err); cluster.Hub && advice != "" {
					answers[i].Failure += ". " + cli.Line(advice)
				}
			} else {
				answers[i].Value = value
			}
		})
	}
	all.Wait()
	return answers, ctx.Err()
}

// ask does not wait for a read that ignores its context, as discovery and exec plugins do.
func ask[T any](ctx context.Context, cluster Cluster, read Read[T]) (none T, _ error) {
	if !cluster.Hub {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, cluster.timeout, fmt.Errorf("it has not answered in full within %s; --member-timeout allows more", cluster.timeout))
		defer cancel()
	}
	var value T
	done := make(chan error, 1)
	go func() {
		// A member's objects need not have passed any schema or webhook.
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("its data is malformed: %v", cause)
			}
		}()
		c, err := cluster.connect()
		if err == nil {
			value, err = read(ctx, cluster, c)
		}
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil || ctx.Err() == nil {
			return value, err
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}

// Row puts a cluster's name before the cells of a row. It cuts them short, as the widest pads those of every other cluster.
func Row(cluster string, cells []string) []string {
	row := []string{cluster}
	for _, cell := range cells {
		row = append(row, clip.Text(cell, maxText))
	}
	return row
}

// Missing says that the cluster is left out and why, or is empty.
func (a Answer[T]) Missing() string {
	if a.Failure == "" {
		return ""
	}
	return fmt.Sprintf("Cluster %s is left out: %s", a.Name, a.Failure)
}

// Failures returns an error that names each cluster that is left out, or nil.
func Failures[T any](answers []Answer[T]) error {
	var failures []error
	for _, answer := range answers {
		if missing := answer.Missing(); missing != "" {
			failures = append(failures, errors.New(missing))
		}
	}
	if len(failures) == 0 || len(answers) == 1 {
		return errors.Join(failures...)
	}
	return fmt.Errorf("%d of %d clusters could not be read\n%w", len(failures), len(answers), errors.Join(failures...))
}
