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
		claims: map[leaf]claim{}, named: map[leaf]bool{}, ceded: map[leaf]claim{}, shapes: map[string][]string{}, settled: map[leaf]claim{},
	}
	for _, name := range spelledWith(s.whole) {
		p.shapes[name] = after.order[name]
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
	for l, c := range p.claims {
		after.cells[l] = cell{c.text, p.name}
	}
	m.object = after
	return true
}

func (m *model) takeOver(newer, older *patch) {
	taken, was := 0, patch{claims: maps.Clone(older.claims)}
	for l, c := range newer.claims {
		older.ceded[l] = c
	}
	for name := range newer.shapes {
		delete(older.shapes, name)
	}
	for _, l := range older.leaves() {
		theirs := older.claims[l]
		ours, sets := newer.claims[l]
		_, takesItem := newer.shapes[l.list]
		if !sets && !takesItem {
			continue
		}
		m.leaveOpen(m.reaches(l) && !m.recognises(l, theirs) || l.list == "args" && m.text(l) != theirs.text && m.reaches(l), "a leaf is taken over in an unkeyed item that has changed")
		if older.days > 0 && m.text(l) == theirs.text && (m.reaches(l) || was.removes(l)) && (takesItem || !was.adds(l)) {
			m.reach(true, "a temporary value is passed over as the old one")
			ours.old = theirs.old
		}
		m.reach(was.adds(l) && !takesItem, "a patch changes an item that another added")
		m.reach(true, "a take-over in "+l.kind())
		newer.claims[l], newer.named[l] = ours, true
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
		_, replaced := p.shapes[l.list]
		p.troubled = p.troubled || !replaced && !m.recognises(l, c)
	}
	for l := range p.ceded {
		m.reach(p.named[l] && p.repairs != 0 && m.cells[l].from != p.name && !m.claimed(l), "a leaf that was lost is free again")
	}
	switch {
	case p.repairs == 0 || !m.hasDrifted(p):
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
		if _, replaced := p.shapes[l.list]; m.text(l) != c.text && (m.reaches(l) || replaced) {
			drifted[l] = c.text
		}
	}
	for _, s := range p.sets {
		for _, item := range m.order[s.list] {
			l := leaf{s.list, item, s.member}
			if _, ceded := p.ceded[l]; s.item == everyItem && !p.named[l] && !ceded && p.holdsAny(l) && m.text(l) != s.text {
				drifted[l] = s.text
			}
		}
	}
	return drifted
}

// holdsAny reports whether the patch still has this member in some item. If not, its selector is spent.
func (p *patch) holdsAny(l leaf) bool {
	return slices.ContainsFunc(p.leaves(), func(held leaf) bool { return held.list == l.list && held.member == l.member })
}

func (m *model) hasDrifted(p *patch) bool {
	for name, shape := range p.shapes {
		m.leaveOpen(m.loose[name], "a replaced list's order is not foretold")
		if !slices.Equal(m.order[name], shape) {
			return true
		}
	}
	return len(m.drifted(p)) > 0
}

// reshape gives a list that the patch has replaced its items and their order again.
func (m *model) reshape(p *patch, name string) {
	for l := range p.ceded {
		if l.list == name {
			m.leaveOpen(!m.reaches(l) || m.twinned(l) || !slices.Contains(p.shapes[name], l.item), "a list is repaired that has no place for a newer patch's leaf")
			m.leaveOpen(l.unkeyed() && (m.text(l) != p.ceded[l].text || !m.recognises(l, p.ceded[l])), "a list is repaired in which a lost unkeyed item has changed")
		}
	}
	for _, item := range m.order[name] {
		if l := (leaf{name, item, ""}); !slices.Contains(p.shapes[name], item) {
			m.reach(true, "a repair removes an item from a replaced list")
			p.named[l] = true
			m.put(l, cell{})
		}
	}
	m.order[name] = p.shapes[name]
	for _, item := range p.shapes[name] {
		if l := (leaf{name, item, ""}); !m.reaches(l) {
			m.cells[l] = cell{present, p.name}
		}
	}
}

// repair writes the patch's drifted leaves again, and changes no old value on record.
func (m *model) repair(p *patch) {
	for l, c := range p.claims {
		_, replaced := p.shapes[l.list]
		m.leaveOpen(!replaced && !m.recognises(l, c), "a patch is repaired though one of its selected items is lost")
	}
	for name := range p.shapes {
		m.reshape(p, name)
	}
	drifted := m.drifted(p)
	for _, l := range slices.SortedFunc(maps.Keys(drifted), compareLeaves) {
		m.leaveOpen(m.refused && l == guarded, "a repair is refused")
		if !p.named[l] {
			m.leaveOpen(m.claimed(l) || m.twinned(l), "an item appears under matchPolicy All with a leaf that is not free")
			for lost, c := range p.ceded {
				m.leaveOpen(lost.list == l.list && !m.recognises(lost, c), "an item that appears may be one whose leaf was taken over")
			}
			m.reach(true, "a repair reaches an item that appeared under matchPolicy All")
			p.named[l], p.claims[l] = true, claim{text: drifted[l], old: m.cells[l], otherText: m.otherText(l)}
		}
		m.reach(true, "a repair in "+l.kind())
		m.reach(slices.ContainsFunc(slices.Collect(maps.Keys(p.ceded)), func(l leaf) bool { return p.named[l] }), "a repair by a patch that has lost a leaf")
		m.put(l, cell{drifted[l], p.name})
	}
}
