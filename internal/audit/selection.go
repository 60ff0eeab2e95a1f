package audit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Selection chooses records. Every part that is set must match; the zero Selection is the whole log.
type Selection struct {
	// Since is inclusive and Until exclusive, so that neighbouring ranges share no record.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Proposal is NAME, NAMESPACE/NAME or a UID.
	Proposal string `json:"proposal,omitempty"`
	// Target is KIND/NAME or KIND/NAMESPACE/NAME.
	Target string `json:"target,omitempty"`
	// Actor is a user name, an email address or an OIDC subject.
	Actor string `json:"actor,omitempty"`
}

// Check refuses a selection that could match nothing.
func (s Selection) Check() error {
	if !s.Until.IsZero() && !s.Since.Before(s.Until) {
		return errors.New("the time range is empty: since must come before until")
	}
	if parts := strings.Split(s.Proposal, "/"); s.Proposal != "" && (len(parts) > 2 || slices.Contains(parts, "")) {
		return fmt.Errorf("the proposal must be NAME, NAMESPACE/NAME or a UID, not %q", s.Proposal)
	}
	if parts := strings.Split(s.Target, "/"); s.Target != "" && (len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "")) {
		return fmt.Errorf("the target must be KIND/NAME or KIND/NAMESPACE/NAME, not %q", s.Target)
	}
	return nil
}

// Filtered reports whether records are left out for another reason than their time.
func (s Selection) Filtered() bool { return s.Proposal != "" || s.Target != "" || s.Actor != "" }

// Whole reports whether every record is selected.
func (s Selection) Whole() bool { return !s.Filtered() && s.Since.IsZero() && s.Until.IsZero() }

// Matches reports whether a record is selected.
func (s Selection) Matches(r Record) bool {
	return !r.Time.Before(s.Since) && (s.Until.IsZero() || r.Time.Before(s.Until)) &&
		(s.Proposal == "" || namesProposal(s.Proposal, r.Proposal)) &&
		(s.Target == "" || namesTarget(s.Target, r.AllTargets())) &&
		(s.Actor == "" || namesActor(s.Actor, r.Actor))
}

func namesProposal(name string, p *v1alpha1.ProposalRef) bool {
	return p != nil && (name == p.Name || name == p.Key().String() || name == string(p.UID))
}

func namesTarget(name string, targets []v1alpha1.ObjectRef) bool {
	kind, name, _ := strings.Cut(name, "/")
	return slices.ContainsFunc(targets, func(target v1alpha1.ObjectRef) bool {
		return strings.EqualFold(kind, target.Kind) && (name == target.Name || name == target.Namespace+"/"+target.Name)
	})
}

func namesActor(name string, actor *Actor) bool {
	return actor != nil && (name == actor.Username || name == actor.Subject || strings.EqualFold(name, actor.Email))
}

// Filters names the parts that are set, beside the time range.
func (s Selection) Filters() string {
	var parts []string
	for _, filter := range [][2]string{{"proposal", s.Proposal}, {"target", s.Target}, {"actor", s.Actor}} {
		if filter[1] != "" {
			parts = append(parts, fmt.Sprintf("%s %q", filter[0], filter[1]))
		}
	}
	return strings.Join(parts, " and ")
}

// String says what the selection holds, and whether that is complete.
func (s Selection) String() string {
	text := "complete"
	if s.Filtered() {
		text = "not complete: filtered to the records with " + s.Filters()
	}
	if !s.Since.IsZero() {
		text += " from " + s.Since.UTC().Format(time.RFC3339Nano)
	}
	if !s.Until.IsZero() {
		text += " until " + s.Until.UTC().Format(time.RFC3339Nano)
	}
	return text
}

// Names reports whether an object is the selection's target.
func (s Selection) Names(target v1alpha1.ObjectRef) bool {
	return namesTarget(s.Target, []v1alpha1.ObjectRef{target})
}

// ParseTime reads a date (UTC), an RFC 3339 time, or an age such as 90m, 30d or 1d12h.
func ParseTime(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed.UTC(), nil
		}
	}
	rest := text
	if before, after, found := strings.Cut(text, "d"); found {
		if days, err := strconv.ParseUint(before, 10, 16); err == nil {
			now, rest = now.UTC().AddDate(0, 0, -int(days)), cmp.Or(after, "0s")
		}
	}
	if age, err := time.ParseDuration(rest); err == nil && age >= 0 {
		return now.Add(-age).UTC(), nil
	}
	return time.Time{}, errors.New("use a date such as 2026-01-31, a time such as 2026-01-31T09:00:00Z, or an age such as 24h or 30d")
}
