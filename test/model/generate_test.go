package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// author writes a story. It keeps to a few parts of the object, so that the steps meet.
type author struct {
	*rand.Rand
	now   *model
	story story
	// lists holds "" for the plain fields.
	lists []string
}

const storySteps = 10

func pick[T any](r *rand.Rand, among []T) T { return among[r.IntN(len(among))] }

// generate returns the story of a seed. It ends with all refusals lifted and every temporary patch past its time.
func generate(seed uint64) story {
	a := &author{Rand: rand.New(rand.NewPCG(seed, 0)), now: newModel()}
	a.lists = []string{lists[seed%uint64(len(lists))].name}
	a.lists = pick(a.Rand, [][]string{a.lists, a.lists, {a.lists[0], ""}, {a.lists[0], pick(a.Rand, lists).name}, {""}})
	for {
		for len(a.story) < storySteps {
			a.try(a.next()...)
		}
		var ending []step
		if a.now.refused {
			ending = append(ending, step{do: allow})
		}
		day := a.now.day
		for _, p := range a.now.patches {
			for ; p.stage == inForce && p.days > 0 && day < p.endsOn; day++ {
				ending = append(ending, step{do: expire})
			}
		}
		if a.try(ending...) {
			return a.story
		}
		a.now, a.story = newModel(), nil
	}
}

// try adds the steps if all of them have one right outcome.
func (a *author) try(steps ...step) bool {
	next := a.now
	for _, s := range steps {
		var err error
		if next, err = next.after(s); err != nil {
			return false
		}
	}
	a.now, a.story = next, append(a.story, steps...)
	return true
}

var verbs = []verb{
	approve, approve, approve, approve, approve, shelve, undo, undo, expire, expire, dropPatch, reapply, refuse, refuse, allow, restart,
	drift, drift, drift, drift, reorder, reorder, insert, insert, remove, twin,
}

func (a *author) next() []step {
	s, patches := step{do: pick(a.Rand, verbs)}, a.now.patches
	if !slices.ContainsFunc(patches, (*patch).holds) && (s.do != drift || a.IntN(2) == 0) {
		s.do = approve
	}
	if a.IntN(5) == 0 {
		s.kill = pick(a.Rand, []int{-1, 1}) * (1 + a.IntN(3))
	}
	name := func(ahead int) string { return fmt.Sprint("p", len(patches)+ahead) }
	switch l := a.leaf(); s.do {
	case approve:
		// The writes before these are the Proposal's own.
		s.patch, s.change, s.kill = name(1), a.change(), s.kill*(2+a.IntN(2))
	case shelve:
		return []step{{do: shelve, patch: name(1), change: a.change()}, {do: approve, patch: name(2), change: a.change()}}
	case undo, reapply, dropPatch:
		s.patch = pick(a.Rand, patches).name
	case refuse:
		if !a.now.claimed(guarded) {
			return nil
		}
	case drift:
		s.sets = []set{a.value(l)}
	case reorder, insert, remove, twin:
		if l.list == "" {
			return nil
		}
		if s.do == insert {
			l.item = pick(a.Rand, listNamed(l.list).spare)
		}
		s.sets = []set{{leaf: l.presence()}}
	}
	return []step{s}
}

// leaf prefers one that a patch has set.
func (a *author) leaf() leaf {
	if len(a.now.patches) > 0 && a.IntN(3) > 0 {
		if l := pick(a.Rand, pick(a.Rand, a.now.patches).sets).leaf; l.member != "" && l.item != everyItem {
			return l
		}
	}
	name := pick(a.Rand, a.lists)
	if name == "" {
		return pick(a.Rand, []leaf{guarded, at(pick(a.Rand, plainFields).name), at(pick(a.Rand, plainFields).name)})
	}
	return leaf{name, pick(a.Rand, a.now.order[name]), pick(a.Rand, listNamed(name).members).name}
}

func (a *author) value(l leaf) set {
	if l.schema().optional && a.now.text(l) != "" && a.IntN(3) == 0 {
		return set{leaf: l}
	}
	return set{l, pick(a.Rand, l.schema().values)}
}

func (a *author) change() change {
	c := change{days: pick(a.Rand, []int{0, 0, 1, 1, 2}), repairs: pick(a.Rand, []int{0, 0, 0, unlimited, unlimited, 1})}
	c.glass = c.days > 0 && a.IntN(4) == 0
	if a.IntN(4) == 0 {
		c.whole = pick(a.Rand, a.lists)
	}
	for n := 1 + a.IntN(3); len(c.sets) == 0 || n > 0; n-- {
		s := a.value(a.leaf())
		whole := slices.Contains(spelledWith(c.whole), s.list)
		switch chance := a.IntN(6); {
		case whole && chance < 2:
			s = set{leaf{s.list, pick(a.Rand, listNamed(s.list).spare), ""}, present}
		case whole && chance == 2:
			s = set{leaf: s.presence()}
		case !whole && s.schema().wholeOnly:
			continue
		case !whole && chance == 0 && s.list != "" && s.list != "args" && s.text != "":
			s.item = everyItem
		}
		if !slices.ContainsFunc(c.sets, s.clashes) {
			c.sets = append(c.sets, s)
		}
	}
	return c
}

// clashes reports whether two sets cannot stand in one patch.
func (s set) clashes(other set) bool {
	switch {
	case s.list != other.list:
		return false
	case s.member == "" || other.member == "":
		return s.item == other.item || s.text+other.text == ""
	}
	return s.member == other.member && (s.item == other.item || strings.Contains(s.item+other.item, everyItem))
}
