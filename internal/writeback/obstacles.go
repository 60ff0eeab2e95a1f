package writeback

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// obstacles are why candidates failed. What stops an edit that would have worked says more than the side effect of a guess.
type obstacles struct {
	// likeliest is that of the most specific place, which is at likeliestAt. first and last are in the order of trying.
	likeliest, first, last *Refusal
	likeliestAt            int
	misplaced, sideEffect  *Refusal
}

// note takes the failure of the candidate at a position.
func (o *obstacles) note(err error, at int) {
	if miss, ok := errors.AsType[sideEffect](err); ok {
		o.sideEffect = cmp.Or(o.sideEffect, miss.Refusal)
	} else if miss, ok := errors.AsType[misplaced](err); ok {
		o.misplaced = cmp.Or(o.misplaced, miss.Refusal)
	} else if refusal, ok := errors.AsType[*Refusal](err); ok {
		if o.first, o.last = cmp.Or(o.first, refusal), refusal; o.likeliest == nil || at < o.likeliestAt {
			o.likeliest, o.likeliestAt = refusal, at
		}
	}
}

// refusal gives the reasons against the likeliest edit and against one other, or is nil if there are none.
func (o *obstacles) refusal() error {
	var reasons []string
	for _, refusal := range []*Refusal{o.likeliest, o.misplaced, o.first, o.last} {
		if refusal != nil && len(reasons) < 2 && !slices.Contains(reasons, refusal.Reason) {
			reasons = append(reasons, refusal.Reason)
		}
	}
	switch {
	case reasons != nil:
		return refuse("%s", strings.Join(reasons, " "))
	case o.sideEffect != nil:
		return o.sideEffect
	}
	return nil
}
