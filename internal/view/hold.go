package view

import (
	"fmt"
	"strings"
	"time"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/standing"
)

// Hold is where a patch's hold stands. It is the zero Hold for a patch without one, and for the hold of a change that has retired.
type Hold struct {
	// Summary says all of it in plain sentences.
	Summary string `json:"summary,omitempty"`
	// Until is zero for a temporary change, and for a hold that has ended.
	Until time.Time `json:"until,omitzero"`
	// Expiring is true while approvers are reminded to extend it.
	Expiring bool `json:"expiring,omitempty"`
	Ended    bool `json:"ended,omitempty"`
	// Lift says how to lift a hold that is in force.
	Lift string `json:"lift,omitempty"`
}

func holdOf(p v1.Patch) Hold {
	h := p.GetStatus().Hold
	switch {
	case h == nil || standing.Retired(p) && !standing.HoldIsForUndo(p):
		return Hold{}
	case h.State != v1.HoldActive:
		return Hold{Summary: h.Message, Ended: !standing.Holding(p)}
	}
	var passed []string
	for _, field := range hold.Fields(p) {
		if field.Held.Passed {
			passed = append(passed, field.Path)
		}
	}
	shown := Hold{Summary: h.Message, Expiring: h.Expiring, Lift: hold.HowToLift(p)}
	switch {
	case standing.Reason(p) == v1.ReasonPaused:
		shown.Summary = "The hold is lifted while the pause lasts."
	case standing.SourceOf(p).Unreached() && !standing.HoldIsForUndo(p):
		shown.Summary = "Git has changed. The change is held only until its owner has that commit."
	case len(passed) > 0:
		shown.Summary = fmt.Sprintf("The hold has let another write to %s pass, and does not bring its value back there.", strings.Join(passed, ", "))
	}
	if h.Until == nil {
		shown.Summary += " The hold ends with the undo."
	} else {
		shown.Until = h.Until.UTC()
		shown.Summary += " The hold ends at " + shown.Until.Format(time.RFC3339) + " at the latest."
	}
	if h.Expiring {
		shown.Summary += " Unless Git has the change by then, or an approver extends the hold, it is reverted."
	}
	return shown
}

// Line returns the summary and, for a hold in force, how to lift it.
func (h Hold) Line() string {
	return strings.TrimSpace(h.Summary + " " + h.Lift)
}
