package decide

import (
	"slices"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
)

// sourcePatience is how long repairs wait for a look at Git. After that it is unknown, which is not changed.
const sourcePatience = 5 * time.Minute

// stopIfSourceChanged ends all writes but an undo once Git has moved on. A new cycle does not lift that, but a new approval does.
func stopIfSourceChanged(l *look) Step {
	source := standing.SourceOf(l.patch)
	if !source.Stopped() {
		return nil
	}
	l.status.NextDriftRetryTime = nil
	return because(v1alpha1.ReasonSourceChanged, "%s", source.Record.Change.Message)
}

// awaitSource says why drift may be a newer value from Git, which the remedy controller has yet to tell, or nothing.
func (d drift) awaitSource(l *look) string {
	source := standing.SourceOf(l.patch)
	if !source.Watch.Readable || !slices.ContainsFunc(d.fields, func(f v1alpha1.FieldChange) bool { return !source.Ignores(f.Path) }) {
		return ""
	}
	overwritten := gitops.Overwritten(l.status.Undo, source, l.live)
	// Neither of these needs Git to end.
	unnoticed := overwritten != "" && overwritten != source.Watch.Overwritten || source.Exposed()
	unexamined := overwritten != "" && overwritten != source.Record.Explained || source.Followed() && source.Moved()
	if unnoticed || unexamined && !l.reached(source.Watch.Since.Add(sourcePatience)) {
		return "The repair waits until Git has been checked for a newer value."
	}
	return ""
}
