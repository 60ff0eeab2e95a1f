package model

import (
	"fmt"
	"strings"
)

type verb string

const (
	approve verb = "approve"
	// shelve approves a patch while the target is paused. The next step must approve one that supersedes it, and ends the pause.
	shelve    verb = "shelve"
	undo      verb = "undo"
	reapply   verb = "reapply"
	dropPatch verb = "delete"
	// expire lets a day pass.
	expire verb = "expire"
	// refuse has admission refuse every change of replicas, until allow.
	refuse  verb = "refuse"
	allow   verb = "allow"
	restart verb = "restart"

	// The rest are a person's edits of the object.
	drift   verb = "drift"
	reorder verb = "reorder"
	insert  verb = "insert"
	remove  verb = "remove"
	// twin puts a copy of an unkeyed item before it.
	twin verb = "twin"
)

// set gives a leaf a value, or with no text removes it.
type set struct {
	leaf
	text string
}

// sets reads assignments such as "replicas=2 containers/debug=present tier=".
func sets(text string) (all []set) {
	for field := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(field, "=")
		all = append(all, set{at(name), value})
	}
	return all
}

const unlimited = -1

// change is what a patch asks for.
type change struct {
	sets []set
	// whole names a list that is replaced by a merge patch. Other lists are changed by selectors.
	whole string
	// days is how long the change lasts, or 0 for good.
	days int
	// glass takes the days from breaking glass, and not from the spec.
	glass   bool
	repairs int
}

type step struct {
	do    verb
	patch string
	// change is the patch's, or in its one set the person's edit.
	change
	// kill ends the controllers at this write of the step. If it is negative, that write does not reach the API server.
	kill int
}

func (s step) String() string {
	parts := []string{string(s.do), s.patch}
	for _, one := range s.sets {
		parts = append(parts, one.String()+"="+one.text)
	}
	note := func(when bool, text string) {
		if when {
			parts = append(parts, "("+text+")")
		}
	}
	note(s.whole != "", "all of "+s.whole)
	note(s.days > 0, fmt.Sprint("days: ", s.days))
	note(s.glass, "break glass")
	note(s.repairs == unlimited, "repairs")
	note(s.repairs > 0, fmt.Sprint("repairs: ", s.repairs))
	note(s.kill > 0, fmt.Sprint("killed after write ", s.kill))
	note(s.kill < 0, fmt.Sprint("killed before write ", -s.kill))
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

type story []step

func (s story) String() string {
	var text strings.Builder
	for i, step := range s {
		fmt.Fprintf(&text, "%4d. %s\n", i+1, step)
	}
	return text.String()
}

// foresee returns the model before the story and after each step, or why the story has no one right outcome.
func (s story) foresee() ([]*model, error) {
	states := []*model{newModel()}
	for i, step := range s {
		next, err := states[i].after(step)
		if err != nil {
			return nil, fmt.Errorf("step %d, %s: %w", i+1, step, err)
		}
		states = append(states, next)
	}
	return states, nil
}
