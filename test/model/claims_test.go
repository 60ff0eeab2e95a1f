package model

import (
	"iter"
	"maps"
	"slices"
)

// fits reports whether a change can be proposed for the object as it is.
func (m *model) fits(c change) bool {
	for _, s := range c.sets {
		switch {
		case m.hasTwins(s.list), m.refused && s.leaf == guarded:
			return false
		case s.item == everyItem:
		case s.member == "" && s.text != "":
			if m.known(s.leaf) {
				return false
			}
		case !m.reaches(s.leaf), s.text == "" && m.text(s.leaf) == "", s.member == "" && len(m.order[s.list]) < 2:
			return false
		}
	}
	return !slices.ContainsFunc(spelledWith(c.whole), m.hasTwins)
}

// approve applies a patch, which takes from older ones the leaves that it sets, and no others.
func (m *model) approve(s step) bool {
	if !m.fits(s.change) {
		return false
	}
	after, sets := m.with(s.change, s.patch)
	p := &patch{
		name: s.patch, change: s.change, stage: inForce, before: m.object, endsOn: m.day + s.days,
		claims: map[leaf]claim{}, named: map[leaf]bool{}, ceded: map[leaf]bool{},
	}
	for l, text := range sets {
		p.named[l], p.claims[l] = true, claim{text: text, old: m.cells[l], otherText: after.otherText(l)}
	}
	older := m.patches
	if m.patches = append(m.patches, p); s.do == shelve {
		p.stage, p.named = shelved, nil
		return true
	}
	for _, q := range older {
		switch {
		case q.stage == shelved && !slices.ContainsFunc(q.leaves(), func(l leaf) bool { return p.named[l] }):
			return false
		case q.stage == shelved:
			m.reach(slices.ContainsFunc(q.leaves(), func(l leaf) bool { return !p.named[l] }), "a patch that was never applied is superseded whole")
			q.stage = superseded
		case q.holds():
			m.takeOver(p, q)
		}
	}
	m.object = after
	return true
}

func (m *model) takeOver(newer, older *patch) {
	taken := 0
	for l := range newer.named {
		older.ceded[l] = true
	}
	for _, l := range older.leaves() {
		theirs := older.claims[l]
		ours, sets := newer.claims[l]
		if removal, held := newer.claims[l.presence()]; !sets && held && removal.text == "" {
			// The leaf is absent from an item that goes.
			ours, sets = claim{old: m.cells[l]}, true
		}
		if !sets {
			m.leaveOpen(slices.Contains(spelledWith(newer.whole), l.list), "a list is replaced that lacks what an older patch removed")
			continue
		}
		m.leaveOpen(m.reaches(l) && !m.recognises(l, theirs) || l.list == "args" && m.text(l) != theirs.text, "a leaf is taken over in an unkeyed item that has changed")
		_, takesItem := newer.claims[l.presence()]
		if older.days > 0 && m.text(l) == theirs.text && (takesItem || !older.adds(l)) {
			m.reach(true, "a temporary value is passed over as the old one")
			ours.old = theirs.old
		}
		m.reach(older.adds(l) && !takesItem, "a patch changes an item that another added")
		m.reach(true, "a take-over in "+l.kind())
		newer.claims[l] = ours
		delete(older.claims, l)
		taken++
	}
	m.reach(taken > 0 && len(older.claims) > 0, "a patch keeps some of its leaves")
	m.reach(taken > 0 && older.stage == owingUndo, "a take-over from a patch that owes its undo")
	if len(older.claims) == 0 {
		m.reach(true, "a patch loses its last leaf")
		older.stage = superseded
	}
}

func (l leaf) kind() string {
	switch {
	case l.list != "":
		return l.list
	case l.schema().optional:
		return "a map"
	}
	return "a scalar"
}

// recognises reports whether a claimed leaf's item is there, and can be told from the others by what it holds.
func (m *model) recognises(l leaf, c claim) bool {
	return m.reaches(l) && (!l.unkeyed() || !m.twinned(l) && m.otherText(l) == c.otherText)
}

// settle lets the patches act, in the given order, until none has anything left to do.
func (m *model) settle(order func([]*patch) iter.Seq2[int, *patch]) {
	for _, p := range m.patches {
		if p.stage == inForce && p.days > 0 && m.day >= p.endsOn {
			m.reach(true, "a temporary patch ends")
			p.stage = owingUndo
		}
	}
	for before := map[leaf]cell(nil); !maps.Equal(before, m.cells); {
		before = maps.Clone(m.cells)
		for _, p := range order(m.patches) {
			switch p.stage {
			case owingUndo:
				m.undo(p)
			case inForce:
				m.watch(p)
			}
		}
	}
}

func (m *model) watch(p *patch) {
	for l, c := range p.claims {
		p.troubled = p.troubled || c.text != "" && !m.recognises(l, c) || l.isMember() && p.whole == "" && !m.recognises(l, c)
	}
	for l := range p.ceded {
		m.reach(p.named[l] && p.repairs != 0 && m.cells[l].from != p.name && !m.claimed(l), "a leaf that was lost is free again")
	}
	switch {
	case p.repairs == 0 || len(m.drifted(p)) == 0:
	case p.repairsRun == p.repairs:
		m.reach(!p.troubled, "repairs run out")
		p.troubled = true
	default:
		p.repairsRun++
		m.repair(p)
	}
}

func (m *model) claimed(l leaf) bool {
	return slices.ContainsFunc(m.patches, func(p *patch) bool {
		_, held := p.claims[l]
		return held && p.holds()
	})
}

// drifted returns the leaves that lack the patch's value, those in items that have appeared under matchPolicy All included.
func (m *model) drifted(p *patch) map[leaf]string {
	drifted := map[leaf]string{}
	for l, c := range p.claims {
		if m.text(l) != c.text && (m.reaches(l) || l.member == "") {
			drifted[l] = c.text
		}
	}
	for _, s := range p.sets {
		for _, item := range m.order[s.list] {
			if l := (leaf{s.list, item, s.member}); s.item == everyItem && !p.named[l] && !p.ceded[l] && m.text(l) != s.text {
				drifted[l] = s.text
			}
		}
	}
	return drifted
}

// repair writes the patch's drifted leaves again, and changes no old value on record.
func (m *model) repair(p *patch) {
	for l, c := range p.claims {
		m.leaveOpen((c.text != "" || p.whole == "") && l.list != "" && !m.recognises(l, c), "a patch is repaired though one of its items is lost")
	}
	drifted := m.drifted(p)
	for _, l := range slices.SortedFunc(maps.Keys(drifted), compareLeaves) {
		m.leaveOpen(m.refused && l == guarded, "a repair is refused")
		m.leaveOpen(l.list == "args" && p.whole != "", "an arg of a replaced list has changed, and may be another arg")
		if !p.named[l] {
			m.leaveOpen(m.claimed(l) || m.twinned(l), "an item appears under matchPolicy All with a leaf that is not free")
			m.reach(true, "a repair reaches an item that appeared under matchPolicy All")
			p.named[l], p.claims[l] = true, claim{text: drifted[l], old: m.cells[l], otherText: m.otherText(l)}
		}
		m.reach(true, "a repair in "+l.kind())
		m.reach(slices.ContainsFunc(slices.Collect(maps.Keys(p.ceded)), func(l leaf) bool { return p.named[l] }), "a repair by a patch that has lost a leaf")
		m.put(l, cell{drifted[l], p.name})
	}
}
