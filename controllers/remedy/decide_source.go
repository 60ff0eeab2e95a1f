package remedy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/text/clip"
)

const (
	// recordRoom and changeRoom bound the bytes of Git's values in a status. Those that do not fit are kept as digests.
	recordRoom, changeRoom = 64 << 10, 8 << 10
	// A message shows so many fields, and so much of each value.
	shownFields, shownValue = 3, 80
)

// watchFor is the assessor's part: it says what there is to look at, and since when.
func watchFor(s *situation, state *v1.GitOpsStatus, host gitops.Host, now time.Time) *v1.SourceWatch {
	at, readable := s.place(host)
	if !readable {
		return unreadable(state.Watch)
	}
	source := standing.SourceIn(s.patch, state)
	watch, asked := source.Watch, source.Watch.Grant == ""
	watch.Grant, watch.Readable, watch.Basis, watch.Revision = s.patch.GetStatus().Grant.Digest, true, s.basisAt(at), commitOrNone(at.Commit)
	// A hold must outlast the sync of an older commit, whatever the owner has compared since.
	if s.found.Overtaken && standing.Holding(s.patch) {
		watch.Revision = cmp.Or(source.Watch.Revision, watch.Revision)
	}
	if digest := gitops.Overwritten(s.patch.GetStatus().Undo, source, s.live); digest != "" && digest != watch.Overwritten {
		watch.Overwritten, asked = digest, true
	}
	// While one revision is unexamined the next does not prolong the wait, or a busy repository would stop all repairs.
	if asked || watch.Revision != source.Watch.Revision && !source.Moved() {
		watch.Since = metav1.NewTime(now.Truncate(time.Second))
	}
	return &watch
}

// unreadable keeps the basis of a watch, which may be nil, for when the owner can be told again.
func unreadable(watch *v1.SourceWatch) *v1.SourceWatch {
	if watch = watch.DeepCopy(); watch != nil {
		watch.Readable = false
	}
	return watch
}

func commitOrNone(revision string) string {
	if gitops.IsCommit(revision) {
		return revision
	}
	return ""
}

// place returns where Git's values are read.
func (s *situation) place(host gitops.Host) (at pullrequest.Place, readable bool) {
	if s.found == nil {
		return at, false
	}
	places, err := pullrequest.Places(host, s.found)
	if err != nil {
		return at, false
	}
	return places[0], true
}

// basisAt returns the commit that the approvers' live values came from or, without their preview, the one that is applied now.
func (s *situation) basisAt(at pullrequest.Place) string {
	applied := func(ownership *v1.Ownership) string {
		if ownership == nil || ownership.Owner == nil || ownership.Owner.RepoURL != at.URL {
			return ""
		}
		return commitOrNone(cmp.Or(ownership.AppliedRevision, ownership.Owner.Revision))
	}
	return cmp.Or(standing.SourceOf(s.patch).Watch.Basis, applied(s.previewed), applied(&s.ownership), commitOrNone(at.Commit))
}

// sourceStep is what Git's values need next.
type sourceStep string

const (
	sourceAtRest sourceStep = "at rest"
	// stopExposed is for a change in Git that has lost its ignore rule.
	stopExposed  sourceStep = "stop"
	lookAtReport sourceStep = "look at the reported revision"
	// lookAtTip is for values that the owner has written, perhaps from a commit that it has not reported.
	lookAtTip sourceStep = "look at the tip"
)

func decideSource(source standing.Source) sourceStep {
	switch watch, record := source.Watch, source.Record; {
	case !source.Followed():
		return sourceAtRest
	case source.Exposed():
		return stopExposed
	case watch.Revision != "" && watch.Revision != record.Examined:
		return lookAtReport
	case watch.Overwritten != "" && watch.Overwritten != record.Explained:
		return lookAtTip
	}
	return sourceAtRest
}

// answered notes that a step has been taken. failure says why it told nothing, or is nil.
func answered(f facts, step sourceStep, failure error) plan {
	source := f.source()
	next := source.Record
	if next.Grant, next.Unknown = f.grant.Digest, ""; failure != nil {
		next.Unknown = fault.Sentence(failure)
	}
	if step == lookAtTip {
		next.Explained = source.Watch.Overwritten
	} else {
		next.Examined = source.Watch.Revision
	}
	return plan{source: &next}
}

// decideReading stores a reading of Git that has been compared with the record.
func decideReading(f facts, r reading) plan {
	next := f.source().Record
	next.Grant, next.Revision, next.Values = f.grant.Digest, cmp.Or(next.Revision, r.revision), fit(r.recorded, recordRoom)
	next.Examined = cmp.Or(next.Examined, r.revision)
	changed := fit(r.changed, changeRoom)
	switch {
	case len(changed) == 0:
		next.Change = nil
	case next.Change == nil || !slices.Equal(next.Change.Values, changed):
		next.Change = &v1.SourceChange{Revision: r.revision, Values: changed}
		return decideChange(f, next)
	}
	return plan{source: &next}
}

// decideChange tells people of a record's change. It stops the patch unless ignore rules keep all of that out.
func decideChange(f facts, next v1.SourceRecord) plan {
	source, change := standing.SourceIn(f.patch, &v1.GitOpsStatus{Source: &next, Fields: f.state.Fields}), *next.Change
	exposed := slices.DeleteFunc(slices.Clone(change.Values), func(value v1.GitValue) bool { return source.Ignores(value.Path) })
	result, outcome := "SourceChangedUnderRule", "An ignore rule covers this, so the patch goes on. If Git's value is wanted, undo the patch or remove the rule."
	if len(exposed) > 0 {
		change.Values, change.Stopped, result = exposed, true, v1.ReasonSourceChanged
		outcome = "The patch has stopped, so that it does not overwrite that. If the change is still wanted, propose it again once that commit has been applied."
	}
	change.Message = fmt.Sprintf("Git has changed since this was approved: at %s, %s. %s", clip.Commit(change.Revision), describe(source, change.Values), outcome)
	next.Change = &change
	r := record(f.patch, audit.TypeRemedy, "", f.grant.Digest, result, change.Message, "")
	r.ID = audit.ID(r.ID, change.Revision)
	return plan{record: &r, event: &notice{reason: result, message: change.Message, warning: true}, source: &next, store: true}
}

func describe(source standing.Source, changed []v1.GitValue) string {
	spell := func(value v1.GitValue) string {
		if value.Digest != "" {
			return "a long value"
		}
		return cmp.Or(clip.Text(value.Value, shownValue), "unset")
	}
	var parts []string
	for _, value := range changed[:min(len(changed), shownFields)] {
		recorded, _ := source.Recorded(v1.FieldChange{Path: value.Path, Pinned: value.Pinned})
		parts = append(parts, fmt.Sprintf("%s is %s where it was %s", clip.Text(value.Path, 2*shownValue), spell(value), spell(recorded)))
	}
	if more := len(changed) - shownFields; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}

// fit keeps values while there is room for them, and digests of the others.
func fit(values []v1.GitValue, room int) []v1.GitValue {
	values = slices.Clone(values)
	for i, value := range values {
		if len(value.Value) > room {
			values[i].Value, values[i].Digest = "", digestOf(value.Value)
		}
		room -= len(values[i].Value)
	}
	return values
}

func digestOf(value string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(value))) }
