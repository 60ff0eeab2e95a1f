package model

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

var (
	errImpossible = errors.New("this cannot be done now")
	// errOpen keeps a story out where several outcomes would be right.
	errOpen = errors.New("the outcome is left open")
)

type stage string

const (
	shelved    stage = "shelved"
	inForce    stage = "in force"
	owingUndo  stage = "UndoIncomplete"
	undone     stage = "Reverted"
	superseded stage = "Superseded"
	deleted    stage = "deleted"
)

// claim is a patch's hold on one leaf.
type claim struct {
	text string
	old  cell
	// otherText is what told an unkeyed item when the claim began.
	otherText string
}

type patch struct {
	name string
	change
	stage  stage
	claims map[leaf]claim
	// named holds the leaves that the patch may write, and ceded the claims that newer patches have made since it was applied.
	named map[leaf]bool
	ceded map[leaf]claim
	// shapes holds the items, in order, of each list that the patch has replaced. It claims the absence of any other.
	shapes map[string][]string
	// before is the object that the approvers saw.
	before     object
	endsOn     int
	repairsRun int
	// troubled is set once the patch has been out of repairs, or out of reach of a leaf. Its state is not foretold from then on.
	troubled bool
	// doubtful is set if the undo met a changed arg, which the product may take for a changed leaf or for a lost item.
	doubtful bool
	// left holds the leaves that the undo found changed.
	left []leaf
	// settled holds the claims that an incomplete undo has given up.
	settled map[leaf]claim
}

func (p *patch) holds() bool    { return p.stage == inForce || p.stage == owingUndo }
func (p *patch) leaves() []leaf { return slices.SortedFunc(maps.Keys(p.claims), compareLeaves) }

// adds reports whether the patch's undo will remove the leaf's item.
func (p *patch) adds(l leaf) bool {
	c, held := p.claims[l.presence()]
	return held && c.text != "" && c.old.text == ""
}

// removes reports whether the leaf's item is one that the patch took out.
func (p *patch) removes(l leaf) bool {
	c, held := p.claims[l.presence()]
	return held && c.text == ""
}

// model is what must be so once the controllers have come to rest.
type model struct {
	object
	patches []*patch
	day     int
	refused bool
	// loose holds the lists in which an item was put back after others had moved, so that its place is not foretold.
	loose map[string]bool
	// reached counts the cases that the story has met.
	reached map[string]int
	// open is set by a rule that meets a case with several right outcomes.
	open string
}

func newModel() *model {
	return &model{object: newObject(), loose: map[string]bool{}, reached: map[string]int{}}
}

func (m *model) clone() *model {
	c := *m
	c.object, c.loose, c.reached, c.patches = m.object.clone(), maps.Clone(m.loose), maps.Clone(m.reached), nil
	for _, p := range m.patches {
		q := *p
		q.claims, q.named, q.ceded, q.left = maps.Clone(p.claims), maps.Clone(p.named), maps.Clone(p.ceded), slices.Clone(p.left)
		q.shapes, q.settled = maps.Clone(p.shapes), maps.Clone(p.settled)
		c.patches = append(c.patches, &q)
	}
	return &c
}

func (m *model) reach(when bool, name string) {
	if when {
		m.reached[name]++
	}
}

func (m *model) leaveOpen(when bool, why string) {
	if when {
		m.open = why
	}
}

func (m *model) patch(name string) *patch {
	if i := slices.IndexFunc(m.patches, func(p *patch) bool { return p.name == name }); i >= 0 {
		return m.patches[i]
	}
	return &patch{stage: deleted}
}

func (m *model) paused() bool {
	return slices.ContainsFunc(m.patches, func(p *patch) bool { return p.stage == shelved })
}

// after returns the model after a step. The outcome must not depend on which patch acts first.
func (m *model) after(s step) (*model, error) {
	next := m.clone()
	if m.paused() && s.do != approve || !next.take(s) {
		return nil, errImpossible
	}
	next.reach(true, string(s.do))
	next.reach(s.kill != 0, "a kill during "+string(s.do))
	other := next.clone()
	next.settle(slices.All)
	other.settle(slices.Backward)
	next.leaveOpen(!next.sameAs(other), "it depends on which patch acts first")
	if why := next.open + other.open; why != "" {
		return nil, fmt.Errorf("%w: %s", errOpen, why)
	}
	return next, nil
}

func (m *model) sameAs(other *model) bool {
	return maps.Equal(m.cells, other.cells) && maps.EqualFunc(m.order, other.order, slices.Equal) && reflect.DeepEqual(m.patches, other.patches)
}

func (m *model) take(s step) bool {
	p := m.patch(s.patch)
	switch s.do {
	case approve, shelve:
		return m.approve(s)
	case undo:
		possible := p.stage == inForce
		p.stage = owingUndo
		return possible
	case reapply:
		if p.stage != inForce || !m.hasDrifted(p) {
			return false
		}
		m.reach(p.repairs > 0 && p.repairsRun == p.repairs, "a reapply after the last repair")
		p.repairsRun = 0
		m.repair(p)
	case dropPatch:
		m.reach(p.holds() && p.days > 0, "a deletion cancels an undo")
		possible := p.holds()
		p.stage = deleted
		return possible
	case expire:
		m.day++
	case refuse, allow:
		possible := m.refused == (s.do == allow)
		m.refused = !m.refused
		return possible
	case restart:
	default:
		return m.edit(s.do, s.sets[0])
	}
	return true
}

// edit is a person's write. Items are inserted first in their list, which moves all the others.
func (m *model) edit(do verb, s set) bool {
	order := m.order[s.list]
	switch do {
	case drift:
		if !m.reaches(s.leaf) || m.twinned(s.leaf) || m.text(s.leaf) == s.text || m.refused && s.leaf == guarded {
			return false
		}
		m.put(s.leaf, cell{text: s.text})
	case reorder:
		m.order[s.list] = slices.Clone(order)
		slices.Reverse(m.order[s.list])
		return len(order) > 1
	case insert:
		if m.known(s.leaf) {
			return false
		}
		m.insert(s.leaf, 0)
	case remove:
		// Which of two twins has gone cannot be seen, so only the copy is removed.
		if !m.reaches(s.leaf) || len(order) == 1 || m.reaches(leaf{s.list, s.item + twinMark, ""}) {
			return false
		}
		m.put(s.leaf, cell{})
	case twin:
		if !s.unkeyed() || !m.reaches(s.leaf) || m.twinned(s.leaf) {
			return false
		}
		for l, c := range maps.Clone(m.cells) {
			if l.presence() == s.leaf {
				m.put(leaf{l.list, l.item + twinMark, l.member}, cell{text: c.text})
			}
		}
		m.place(leaf{s.list, s.item + twinMark, ""}, slices.Index(order, s.item))
	}
	return true
}

// known reports whether an item is or was in the object. A namesake of a removed item would be that item to anyone.
func (m *model) known(item leaf) bool {
	_, known := m.cells[item]
	return known
}

// guarded is the leaf whose changes admission can refuse.
var guarded = at("replicas")
