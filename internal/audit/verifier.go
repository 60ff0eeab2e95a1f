package audit

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	gohash "hash"
	"io"
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
)

// maxLine is more than any record or segment's line takes.
const maxLine = 4 << 20

// Fault is the first place where an export is not as it was signed.
type Fault struct {
	Line    int
	Problem string
}

func (f *Fault) Error() string { return fmt.Sprintf("line %d: %s", f.Line, f.Problem) }

// Verifier checks exports without a cluster, in constant memory. Given several, oldest first, it
// also checks that they are one log: no gap between them, and no checkpoint contradicted.
type Verifier struct {
	Keys keys.Public
	// Each, if set, gets every record once its line is proved. Only Read's result says that none is missing.
	Each func(Record) error
	// Unsealed accepts exports whose header and checkpoint are not signed. Anyone can make a sealed export into a shorter one of those.
	Unsealed bool
	// Exports are those that have verified.
	Exports []Summary

	// checkpoints holds the hashes that earlier exports have fixed, and reached is the furthest of them.
	checkpoints map[int64]string
	reached     int64
}

// Read checks one export, or several that are joined end to end. A *Fault means that it does not verify.
func (v *Verifier) Read(ctx context.Context, r io.Reader) error {
	if v.checkpoints == nil {
		v.checkpoints = map[int64]string{}
	}
	in := &lines{scanner: bufio.NewScanner(r), stopped: ctx.Err}
	in.scanner.Buffer(nil, maxLine)
	err := error(&Fault{Line: 1, Problem: "the file is empty"})
	for in.next() {
		if err = (&reading{Verifier: v, lines: in, digest: sha256.New()}).export(); err != nil {
			break
		}
	}
	// A line that could not be read explains whatever seemed to be missing.
	if failure := cmp.Or(ctx.Err(), in.scanner.Err()); errors.Is(failure, bufio.ErrTooLong) {
		return &Fault{Line: in.number + 1, Problem: fmt.Sprintf("it is longer than %d MiB, which no line of an export is", maxLine>>20)}
	} else if failure != nil {
		return failure
	}
	return err
}

// lines reads a file as an editor or a checkout may have saved it: with byte order marks, CRLF or blank lines.
type lines struct {
	scanner *bufio.Scanner
	stopped func() error
	number  int
	text    string
}

func (l *lines) next() bool {
	for l.stopped() == nil && l.scanner.Scan() {
		l.number++
		if l.text = strings.TrimPrefix(l.scanner.Text(), "\ufeff"); strings.TrimSpace(l.text) != "" {
			return true
		}
	}
	return false
}

func (l *lines) is(prefix string) bool { return strings.HasPrefix(l.text, prefix) }

func (l *lines) fault(format string, args ...any) *Fault {
	return &Fault{Line: l.number, Problem: fmt.Sprintf(format, args...)}
}

// reading is the check of one export.
type reading struct {
	*Verifier
	*lines
	summary Summary
	digest  gohash.Hash
	// last is the last segment so far, and record the line of the last record.
	last    Mark
	record  string
	records int64
}

func (r *reading) export() error {
	if err := r.header(); err != nil {
		return err
	}
	for r.accept(); r.next(); {
		switch {
		case r.is(checkpointPrefix):
			return r.checkpoint()
		case !r.is(segmentPrefix):
			return r.stray()
		}
		if err := r.segment(); err != nil {
			return err
		}
	}
	return r.cutOff()
}

func (r *reading) accept() { r.digest.Write([]byte(r.text + "\n")) }

// frame reads the line, which must be exactly as an export writes it: nothing unsigned may ride along.
func (r *reading) frame(what string) (f frame, err error) {
	if json.Unmarshal([]byte(r.text), &f) != nil {
		return f, r.unlessCutOff(r.fault("%s was edited: it is not JSON", what))
	}
	exact := frame{Signature: f.Signature}
	switch {
	case r.is(headerPrefix):
		exact.Header = f.Header
	case r.is(segmentPrefix):
		exact.Segment = f.Segment
	default:
		exact.Checkpoint = f.Checkpoint
	}
	if again, err := json.Marshal(exact); err != nil || string(again) != r.text {
		return f, r.fault("%s was edited", what)
	}
	return f, nil
}

func (r *reading) signed(what, purpose string, payload []byte, signature v1alpha1.Signature) error {
	if r.Keys[signature.KeyID] == nil {
		return r.fault("%s is signed by key %.64q, which is not among the keys given; after a rotation, print them again", what, signature.KeyID)
	}
	if r.Keys.Verify(purpose, payload, signature) != nil {
		return r.fault("%s was edited: its signature does not verify", what)
	}
	return nil
}

func (r *reading) sealed(what, purpose string, payload []byte, signature v1alpha1.Signature) error {
	if !r.summary.Sealed() {
		return nil
	}
	return r.signed(what, purpose, payload, signature)
}

func (r *reading) header() error {
	if !r.is(headerPrefix) {
		return r.fault("an export's header is missing here; only the jsonl format can be verified")
	}
	f, err := r.frame("the header")
	if err != nil {
		return err
	}
	h := &r.summary.Header
	if json.Unmarshal(f.Header, h) != nil || h.Format != exportFormat && h.Sealed() {
		return r.fault("the format is %.64q, and this version reads %s", h.Format, exportFormat)
	}
	if !h.Sealed() && !r.Unsealed {
		return r.fault("it is unsealed, as it was made without the private key: nothing shows that its ends are whole; give --unsealed to check its records")
	}
	if err := r.sealed("the header", purposeHeader, f.Header, f.Signature); err != nil {
		return err
	}
	if r.reached > 0 && h.First > r.reached+1 {
		return r.fault("no export holds %s, between the one before and this one", span(r.reached+1, h.First-1))
	}
	r.last.Sequence = h.First - 1
	return nil
}

func (r *reading) segment() error {
	f, err := r.frame("a segment's line")
	if err != nil {
		return err
	}
	s, what := f.Segment, fmt.Sprintf("segment %d", f.Segment.Sequence)
	sum := segmentHash(s.Sequence, s.Previous, s.Records)
	if err := r.signed(what, purposeSegment, []byte(sum), f.Signature); err != nil {
		return err
	}
	switch {
	case r.summary.Selection.Whole() && (s.Skipped != 0 || len(s.Unselected) > 0):
		return r.fault("%s was edited: it leaves records out of an export that has no selection", what)
	case s.Sequence-s.Skipped != r.last.Sequence+1:
		return r.misplacedSegment(s)
	case s.Skipped == 0 && r.last.Hash != "" && s.Previous != r.last.Hash:
		return r.fault("%s does not follow segment %d: they come from different logs", what, r.last.Sequence)
	}
	if err := cmp.Or(r.agrees(s.Sequence-1, s.Previous), r.agrees(s.Sequence, sum)); err != nil {
		return err
	}
	r.last = Mark{Sequence: s.Sequence, Hash: sum}
	r.accept()
	for i := range s.Records {
		if _, unselected := slices.BinarySearch(s.Unselected, i); unselected {
			continue
		}
		if err := r.nextRecord(s, i); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) nextRecord(s *segmentFrame, index int) error {
	if !r.next() {
		return r.cutOff()
	}
	if hash(r.text) != s.Records[index] {
		return r.wrongRecord(s, index)
	}
	r.accept()
	r.record, r.records = r.text, r.records+1
	if r.Each == nil {
		return nil
	}
	record, err := decode(r.text)
	if err != nil {
		return r.fault("%v", err)
	}
	return r.Each(record)
}

// agrees compares a segment's hash with what an earlier export's checkpoint has fixed.
func (r *reading) agrees(sequence int64, sum string) error {
	if fixed, ok := r.checkpoints[sequence]; ok && fixed != sum {
		return r.fault("segment %d is not the one in an earlier export's checkpoint: the log was cut off and written again, or is another cluster's", sequence)
	}
	return nil
}

func (r *reading) checkpoint() error {
	f, err := r.frame("the checkpoint")
	if err != nil {
		return err
	}
	if err := r.sealed("the checkpoint", purposeCheckpoint, f.Checkpoint, f.Signature); err != nil {
		return err
	}
	c := &r.summary.Checkpoint
	switch err := json.Unmarshal(f.Checkpoint, c); {
	case err != nil:
		return r.fault("the checkpoint is malformed: %v", err)
	case c.Last-c.Skipped > r.last.Sequence:
		return r.fault("the tail is missing: %s was removed, with all that followed it to segment %d", r.nextName(), c.Last-c.Skipped)
	case c.Digest != hex.EncodeToString(r.digest.Sum(nil)):
		return r.fault("the checkpoint is not that of the lines before it: it counts %d records and they hold %d", c.Records, r.records)
	case !r.summary.Sealed() && (c.Records != r.records || r.summary.Selection.Whole() && (c.Last != r.last.Sequence || c.Hash != r.last.Hash)):
		return r.fault("the checkpoint was edited: it does not name the last segment and the number of records")
	case c.Head < r.reached:
		return r.fault("the log ends at segment %d, and an earlier export reached %d: its tail was cut off, or the files are not given oldest first", c.Head, r.reached)
	}
	if err := r.agrees(c.Last, c.Hash); err != nil {
		return err
	}
	r.checkpoints[c.Last], r.reached = c.Hash, max(r.reached, c.Last)
	r.Exports = append(r.Exports, r.summary)
	return nil
}
