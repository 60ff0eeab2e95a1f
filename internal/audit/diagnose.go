package audit

import (
	"encoding/json"
	"fmt"
	"slices"
)

// These run once an export has failed. They read on, to tell what was done to it.

// identify quotes a record's id and type, as they come from a file that cannot be trusted.
func identify(line string) string {
	record, err := decode(line)
	if err != nil || record.ID == "" {
		return ""
	}
	return fmt.Sprintf("id %.64q, type %.32q", record.ID, record.Type)
}

// nextName names the record that should come next, by its place in the export and the one before it.
func (r *reading) nextName() string {
	if r.records == 0 {
		return "record 1"
	}
	return fmt.Sprintf("record %d (after the one with %s)", r.records+1, identify(r.record))
}

func (r *reading) cutOff() error {
	if r.records == 0 {
		return r.fault("the tail is missing: the export ends without a record or a checkpoint")
	}
	return r.fault("the tail is missing: the export ends without a checkpoint, after record %d (%s)", r.records, identify(r.record))
}

// unlessCutOff returns the fault, unless the file merely ends in the middle of this line.
func (r *reading) unlessCutOff(fault *Fault) error {
	if !json.Valid([]byte(r.text)) && !r.next() {
		return r.cutOff()
	}
	return fault
}

// seek reads on to the first line that matches, and returns its number, or 0 at the end of the file.
func (r *reading) seek(matches func() bool) int {
	for r.next() {
		if matches() {
			return r.number
		}
	}
	return 0
}

func (r *reading) stray() error {
	if r.is(headerPrefix) {
		return r.cutOff()
	}
	return r.unlessCutOff(r.fault("record %d (%s) is in no segment: it was inserted or reordered, or its segment's line was removed", r.records+1, identify(r.text)))
}

func (r *reading) wrongRecord(s *segmentFrame, index int) error {
	line, found := r.number, r.text
	fault := func(format string, args ...any) error {
		return &Fault{Line: line, Problem: fmt.Sprintf(format, args...)}
	}
	// The line is one that belongs further on.
	comesLater := r.is(segmentPrefix) || r.is(checkpointPrefix) || slices.Contains(s.Records[index+1:], hash(found))
	at := r.seek(func() bool { return hash(r.text) == s.Records[index] })
	switch {
	case at == line+1 && !comesLater:
		return fault("a line (%s) was inserted or reordered before record %d (%s)", identify(found), r.records+1, identify(r.text))
	case at > 0:
		return fault("record %d (%s) of segment %d was reordered: it stands at line %d", r.records+1, identify(r.text), s.Sequence, at)
	case comesLater:
		return fault("%s was removed from segment %d", r.nextName(), s.Sequence)
	case r.number == line && !json.Valid([]byte(found)):
		return r.cutOff()
	case identify(found) == "":
		return fault("%s of segment %d was edited", r.nextName(), s.Sequence)
	}
	return fault("record %d (%s) of segment %d was edited", r.records+1, identify(found), s.Sequence)
}

func (r *reading) misplacedSegment(s *segmentFrame) error {
	if s.Sequence-s.Skipped <= r.last.Sequence {
		return r.fault("segment %d was repeated or reordered: it comes after segment %d", s.Sequence, r.last.Sequence)
	}
	fault := r.fault("%s was removed, with the rest of %s", r.nextName(), span(r.last.Sequence+1, s.Sequence-s.Skipped-1))
	at := r.seek(func() bool {
		var f frame
		return r.is(checkpointPrefix) || r.is(segmentPrefix) && json.Unmarshal([]byte(r.text), &f) == nil && f.Segment != nil && f.Segment.Sequence-f.Segment.Skipped == r.last.Sequence+1
	})
	if at > 0 && r.is(segmentPrefix) {
		fault.Problem = fmt.Sprintf("%s was reordered: its segment stands at line %d", r.nextName(), at)
	}
	return fault
}
