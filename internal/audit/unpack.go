package audit

import (
	"context"

	"github.com/countersign/countersign/api/v1alpha1"
)

// unpack takes the walk through the packs up to a mark, and leaves out those that hold nothing selected.
func (w *walk) unpack(ctx context.Context, to Mark) error {
	if w.begun {
		// Packing has overtaken the walk.
		return w.readPacks(ctx, to, Selection{})
	}
	if w.last.Sequence >= to.Sequence {
		return nil
	}
	// A pack's range of time takes in the segment after it. So what follows a pack that is left out
	// here begins with a segment from before since, which approach asks for before it passes a gap.
	for pack, err := range packs(ctx, w.client, w.last.Sequence, to.Sequence, w.selection.opening()) {
		if err == nil {
			err = w.readPack(pack, to, Selection{})
		}
		if err != nil {
			return err
		}
		if w.begun {
			return w.readPacks(ctx, to, w.selection)
		}
	}
	return nil
}

func (w *walk) readPacks(ctx context.Context, to Mark, wanted Selection) error {
	if w.last.Sequence >= to.Sequence {
		return nil
	}
	for pack, err := range packs(ctx, w.client, w.last.Sequence, to.Sequence, wanted.narrowing()) {
		if err == nil {
			err = w.readPack(pack, to, wanted)
		}
		if err != nil || w.last.Sequence >= to.Sequence {
			return err
		}
	}
	w.leap(to, wanted)
	return nil
}

func (w *walk) readPack(pack *v1alpha1.AuditPack, to Mark, wanted Selection) error {
	run, err := w.verify.open(pack)
	if err != nil || pack.Spec.First > to.Sequence {
		return err
	}
	w.leap(Mark{Sequence: pack.Spec.First - 1, Hash: pack.Spec.Previous}, wanted)
	for _, segment := range run {
		if sequence := segment.Spec.Sequence; sequence > w.last.Sequence && sequence <= to.Sequence {
			if err := w.visit(segment); err != nil {
				return err
			}
		}
	}
	w.latest = pack.Spec.Latest
	return nil
}

// leap passes over packs unread. A filter claims no completeness, and trusts their labels. A time
// range does claim it, so the last pack that was read must show, under its signature, that the range is over.
func (w *walk) leap(to Mark, wanted Selection) {
	if wanted.Filtered() || !wanted.Until.IsZero() && w.latest > wanted.Until.Unix() {
		w.last = later(w.last, to)
	}
}
