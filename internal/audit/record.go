package audit

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/text/clip"
)

// Version is the format of the records that this release writes.
const Version = 1

// Type says what a record is about.
type Type string

// The types of record.
const (
	TypeProposal Type = "proposal"
	TypePreview  Type = "preview"
	TypeDryRun   Type = "dry-run"
	TypeDecision Type = "decision"
	TypeLink     Type = "link"
	TypeGrant    Type = "grant"
	TypeWrite    Type = "write"
	TypeDrift    Type = "drift"
	TypeRepair   Type = "repair"
	TypeUndo     Type = "undo"
	TypeRemedy   Type = "remedy"
	TypeHold     Type = "hold"
	TypeMerge    Type = "merge"
	TypePolicy   Type = "policy"
	TypeKey      Type = "key"
	TypeFleet    Type = "fleet"
	TypePrune    Type = "prune"
)

// ResultAutoApproved is the result of a decision and a grant that policies gave without a person.
const ResultAutoApproved = "AutoApproved"

// Stage tells the record before an act from the one after. It is empty for an observation.
type Stage string

// The stages.
const (
	Intent  Stage = "intent"
	Outcome Stage = "outcome"
)

// Record is one event. Append sets Version, Cluster and Time.
type Record struct {
	Version int `json:"version"`
	// ID is the same at every retry, so that a repeated record does not read as a second event.
	ID       string                 `json:"id"`
	Time     time.Time              `json:"time"`
	Cluster  string                 `json:"cluster"`
	Type     Type                   `json:"type"`
	Stage    Stage                  `json:"stage,omitempty"`
	Actor    *Actor                 `json:"actor,omitempty"`
	Proposal *v1alpha1.ProposalRef  `json:"proposal,omitempty"`
	Patch    *v1alpha1.PatchRef     `json:"patch,omitempty"`
	Target   *v1alpha1.ObjectRef    `json:"target,omitempty"`
	Digest   string                 `json:"digest,omitempty"`
	Fields   []v1alpha1.FieldChange `json:"fields,omitempty"`
	Policies []Policy               `json:"policies,omitempty"`
	Result   string                 `json:"result,omitempty"`
	Message  string                 `json:"message,omitempty"`
	Links    []string               `json:"links,omitempty"`
	// Targets is set in place of Target for a Proposal with several changes.
	Targets []v1alpha1.ObjectRef `json:"targets,omitempty"`
	// MergedBy is the Git host's login of whoever merged the pull request.
	MergedBy string `json:"mergedBy,omitempty"`
	// Floor is the last segment that a prune removes.
	Floor *Mark `json:"floor,omitempty"`
	// Repeats is set on the records that open and close a count.
	Repeats *Repeats `json:"repeats,omitempty"`
	// Omitted is the SHA-256 of the whole record, if its fields and policies were too large to keep.
	Omitted string `json:"omitted,omitempty"`
}

// About returns the record with its one target, or its several.
func (r Record) About(targets ...v1alpha1.ObjectRef) Record {
	if len(targets) == 1 {
		r.Target = &targets[0]
	} else {
		r.Targets = targets
	}
	return r
}

// Brief returns the record with its source's own text cut short. It is for what no approver was shown.
func (r Record) Brief() Record {
	const maxMessage, maxName = 1 << 10, 320
	if len(r.Message) > maxMessage {
		r.Message = fmt.Sprintf("%s\n\nThe whole text has %d bytes and the SHA-256 %s.", clip.Text(r.Message, maxMessage), len(r.Message), hash(r.Message))
	}
	targets := slices.Clone(r.AllTargets())
	for i := range targets {
		t := &targets[i]
		for _, part := range []*string{&t.APIVersion, &t.Kind, &t.Namespace, &t.Name, &t.Subresource} {
			*part = clip.Text(*part, maxName)
		}
	}
	return r.About(targets...)
}

// AllTargets returns the objects that the record is about.
func (r Record) AllTargets() []v1alpha1.ObjectRef {
	if r.Target != nil {
		return []v1alpha1.ObjectRef{*r.Target}
	}
	return r.Targets
}

// Actor is who acted. A record without one is Countersign's own doing.
type Actor struct {
	Issuer   string           `json:"issuer,omitempty"`
	Subject  string           `json:"subject,omitempty"`
	Username string           `json:"username"`
	Email    string           `json:"email,omitempty"`
	Groups   []string         `json:"groups,omitempty"`
	Channel  v1alpha1.Channel `json:"channel,omitempty"`
}

// Person returns the actor for someone who signed in.
func Person(who v1alpha1.Identity, channel v1alpha1.Channel) *Actor {
	return &Actor{Issuer: who.Issuer, Subject: who.Subject, Username: who.Username, Email: who.Email, Groups: who.Groups, Channel: channel}
}

// User returns the actor for a Kubernetes user.
func User(user v1alpha1.Proposer) *Actor {
	return &Actor{Username: user.Username, Groups: user.Groups}
}

// Policy is an ApprovalPolicy as it stood.
type Policy struct {
	Name       string                      `json:"name"`
	Generation int64                       `json:"generation"`
	Spec       v1alpha1.ApprovalPolicySpec `json:"spec"`
}

// Policies returns the policies as they stand.
func Policies(policies []v1alpha1.ApprovalPolicy) []Policy {
	var all []Policy
	for _, policy := range policies {
		all = append(all, Policy{Name: policy.Name, Generation: policy.Generation, Spec: policy.Spec})
	}
	return all
}

// ID derives a record's id from what makes its event unique.
func ID(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		sum.Write([]byte(strconv.Itoa(len(part)) + ":" + part))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

// decode reads a record's line.
func decode(line string) (record Record, err error) {
	if err := json.Unmarshal([]byte(line), &record); err != nil {
		return record, fmt.Errorf("a record is malformed: %w", err)
	}
	return record, nil
}

// encode returns the record's line, and the room that it takes in a segment.
func (r Record) encode() (string, int, error) {
	line, err := json.Marshal(r)
	if err != nil {
		return "", 0, err
	}
	stored, err := json.Marshal(string(line))
	if err != nil || len(stored) <= maxSegment {
		return string(line), len(stored), err
	}
	if r.Omitted != "" {
		return "", 0, fmt.Errorf("it takes %d bytes, and the limit is %d", len(stored), maxSegment)
	}
	r.Fields, r.Policies, r.Omitted = nil, nil, hash(string(line))
	return r.encode()
}
