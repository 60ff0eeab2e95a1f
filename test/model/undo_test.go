package model

import (
	"maps"
	"slices"
)

// undo restores what it can. A leaf that is settled is given up, and the rest stay owed.
func (m *model) undo(p *patch) {
	if c, held := p.claims[guarded]; held && m.refused && m.text(guarded) == c.text && c.old.text != c.text {
		m.reach(true, "an undo is refused")
		return
	}
	m.doubtReplaced(p)
	var back []leaf
	claims := maps.Clone(p.claims)
	for _, l := range p.leaves() {
		c := claims[l]
		item, held := claims[l.presence()]
		settled := true
		switch {
		case l.isMember() && held && (item.text == "" || item.old.text == ""):
			// It comes or goes with its item.
		case c.text == c.old.text:
			if m.text(l) == c.text {
				m.cells[l] = c.old
			}
		case l.member != "":
			settled = m.restore(p, l, c)
		case c.text != "":
			settled = m.takeOut(p, l, c)
		default:
			back = append(back, l)
		}
		if settled {
			p.settled[l] = c
			delete(p.claims, l)
		}
	}
	m.putBack(p, back, claims)
	if len(p.claims) == 0 {
		p.stage = undone
	}
	m.reach(len(p.claims) > 0 && len(p.claims) < len(claims), "an incomplete undo settles the rest")
}

// doubtReplaced keeps out two cases in which an undo takes a replaced list as one field.
func (m *model) doubtReplaced(p *patch) {
	for l, c := range p.settled {
		m.leaveOpen(p.shapes[l.list] != nil && c.text != c.old.text && m.text(l) == c.text && (l.member == "" || m.reaches(l)),
			"a value comes back to a list whose undo is incomplete, and is undone again")
	}
	for l, c := range p.ceded {
		m.leaveOpen(p.shapes[l.list] != nil && p.named[l] && p.before.reaches(l) && !m.recognises(l, c), "an item of a replaced list is lost with a leaf that was taken over")
	}
}

func (m *model) restore(p *patch, l leaf, c claim) (settled bool) {
	switch {
	case !m.recognises(l, c):
		m.reach(!m.reaches(l), "an undo's item is gone")
		m.reach(m.twinned(l), "an undo's item has a twin")
		m.reach(m.reaches(l) && !m.twinned(l), "an undo's item has other text")
		return false
	case l.list == "args" && m.text(l) != c.text:
		p.doubtful = true
		return false
	case m.text(l) == c.text:
		m.leaveOpen(p.doubtful, "an undo that may be over could go on")
		m.reach(true, "an undo in "+l.kind())
		m.reach(p.whole != "" && l.list != "", "an undo inside a replaced list")
		m.reach(c.text == "", "an undo brings back a key")
		m.reach(c.old.text == "", "an undo removes a key")
		m.reach(slices.Index(m.order[l.list], l.item) != slices.Index(p.before.order[l.list], l.item), "an undo follows a moved item of "+l.list)
		m.put(l, c.old)
	case m.text(l) != c.old.text:
		m.reach(true, "an undo leaves a changed leaf")
		p.left = append(p.left, l)
	default:
		m.reach(true, "an undo finds the old value")
	}
	return true
}

// takeOut removes an item that the patch added, whoever has changed a part of it.
func (m *model) takeOut(p *patch, item leaf, c claim) (settled bool) {
	if !m.reaches(item) {
		return true
	}
	value := leaf{item.list, item.item, "value"}
	m.leaveOpen(item.unkeyed() && m.cells[value].from != p.name, "the text of an added unkeyed item has changed, so it may be another item")
	if m.twinned(item) {
		return false
	}
	m.leaveOpen(len(m.order[item.list]) == 1, "the last item of a list would go")
	m.reach(true, "an undo removes an item of "+item.list)
	m.put(item, c.old)
	return true
}

// putBack returns removed items to their places.
func (m *model) putBack(p *patch, items []leaf, claims map[leaf]claim) {
	for _, item := range items {
		m.reach(true, "an undo puts back an item")
		m.put(item, claims[item].old)
		for l, c := range claims {
			if l.presence() == item {
				m.put(l, c.old)
			}
		}
	}
	for _, item := range items {
		was := p.before.order[item.list]
		m.place(item, max(0, slices.Index(was, item.item)))
		m.loose[item.list] = m.loose[item.list] || !slices.Equal(m.order[item.list], was)
	}
}

// outstaying returns the leaves that hold the value of a temporary patch that is over.
func (m *model) outstaying() (leaves []leaf) {
	for l, c := range m.cells {
		p := m.patch(c.from)
		if p.days > 0 && (p.stage == undone || p.stage == superseded) && (l.member == "" || m.reaches(l)) {
			leaves = append(leaves, l)
		}
	}
	return leaves
}
