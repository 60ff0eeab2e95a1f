package audit

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	gohash "hash"
	"io"
	"iter"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
)

// Export writes the selected records of the stored log as signed JSON Lines, in constant memory.
// After an error the output has no checkpoint, and so does not verify.
func Export(ctx context.Context, w io.Writer, c client.Reader, ring *keys.Ring, selection Selection) (Summary, error) {
	return newExporter(w, ring, selection).export(ctx, &walk{client: c, namespace: ring.Namespace(), verify: trustRing(ctx, ring), selection: selection})
}

// ExportUnsealed is Export without the private key. Each record comes with its proof, but nothing signs the header or the checkpoint.
func ExportUnsealed(ctx context.Context, w io.Writer, c client.Reader, namespace string, public keys.Public, selection Selection) (Summary, error) {
	e := newExporter(w, nil, selection)
	e.Format = unsealedFormat
	return e.export(ctx, &walk{client: c, namespace: namespace, verify: public.Verify, selection: selection})
}

func (e *exporter) export(ctx context.Context, source *walk) (Summary, error) {
	if err := e.Selection.Check(); err != nil {
		return Summary{}, err
	}
	err := e.run(ctx, func(yield func(*v1alpha1.AuditSegment, error) bool) {
		for segment, err := range source.segments(ctx) {
			if e.Pruned = source.pruned; !yield(segment, err) {
				return
			}
		}
		e.Head = source.last.Sequence
	})
	if err != nil {
		return Summary{}, err
	}
	return e.Summary, nil
}

type exporter struct {
	Summary
	ring   *keys.Ring
	out    *bufio.Writer
	digest gohash.Hash
}

func newExporter(w io.Writer, ring *keys.Ring, selection Selection) *exporter {
	e := &exporter{ring: ring, out: bufio.NewWriterSize(w, 64<<10), digest: sha256.New()}
	e.Header = Header{Format: exportFormat, Time: time.Now().UTC(), Selection: selection, Complete: !selection.Filtered()}
	return e
}

func (e *exporter) run(ctx context.Context, source iter.Seq2[*v1alpha1.AuditSegment, error]) error {
	for segment, err := range source {
		if err == nil && e.First == 0 {
			err = e.begin(ctx, segment.Spec.Sequence)
		}
		if err == nil {
			err = e.add(segment)
		}
		if err != nil {
			// What came before the damage is still of use.
			_ = e.out.Flush()
			return err
		}
	}
	return e.end(ctx)
}

func (e *exporter) begin(ctx context.Context, first int64) (err error) {
	e.First = first
	var f frame
	if f.Header, f.Signature, err = seal(ctx, e, purposeHeader, e.Header); err != nil {
		return err
	}
	return e.frame(f)
}

func (e *exporter) add(segment *v1alpha1.AuditSegment) error {
	spec := &segment.Spec
	if e.Last > 0 {
		// Packs in which nothing is selected are not read.
		e.Skipped += spec.Sequence - e.Last - 1
	}
	e.Last, e.Hash = spec.Sequence, spec.Hash
	selected, unselected, err := e.choose(segment)
	if err != nil {
		return err
	}
	if len(selected) == 0 {
		e.Skipped++
		return nil
	}
	proof := &segmentFrame{Sequence: spec.Sequence, Previous: spec.Previous, Records: recordHashes(spec), Unselected: unselected, Skipped: e.Skipped}
	e.Skipped, e.Records = 0, e.Records+int64(len(selected))
	err = e.frame(frame{Segment: proof, Signature: spec.Signature})
	for i := 0; err == nil && i < len(selected); i++ {
		err = e.line([]byte(selected[i]))
	}
	return err
}

func (e *exporter) choose(segment *v1alpha1.AuditSegment) (selected []string, unselected []int, err error) {
	if e.Selection.Whole() {
		return segment.Spec.Records, nil, nil
	}
	records, err := recordsOf(segment)
	for i, record := range records {
		if e.Selection.Matches(record) {
			selected = append(selected, segment.Spec.Records[i])
		} else {
			unselected = append(unselected, i)
		}
	}
	return selected, unselected, err
}

func (e *exporter) end(ctx context.Context) (err error) {
	if e.First == 0 {
		if err := e.begin(ctx, 1); err != nil {
			return err
		}
	}
	e.Digest = hex.EncodeToString(e.digest.Sum(nil))
	var f frame
	if f.Checkpoint, f.Signature, err = seal(ctx, e, purposeCheckpoint, e.Checkpoint); err != nil {
		return err
	}
	if err := e.frame(f); err != nil {
		return err
	}
	return e.out.Flush()
}

func (e *exporter) frame(f frame) error {
	line, err := json.Marshal(f)
	if err != nil {
		return err
	}
	return e.line(line)
}

func (e *exporter) line(line []byte) error {
	line = append(line, '\n')
	e.digest.Write(line)
	_, err := e.out.Write(line)
	return err
}

// seal is sign, with an empty signature in an unsealed export.
func seal[T any](ctx context.Context, e *exporter, purpose string, value T) ([]byte, v1alpha1.Signature, error) {
	if e.Sealed() {
		return sign(ctx, e.ring, purpose, value)
	}
	payload, err := json.Marshal(value)
	return payload, v1alpha1.Signature{}, err
}

// sign returns a value as JSON, and a signature over those bytes.
func sign[T any](ctx context.Context, ring *keys.Ring, purpose string, value T) ([]byte, v1alpha1.Signature, error) {
	payload, err := json.Marshal(value)
	if err != nil {
		return nil, v1alpha1.Signature{}, err
	}
	signature, err := ring.Sign(ctx, purpose, payload)
	return payload, signature, err
}
