package audit

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/countersign/countersign/api/v1alpha1"
)

// A pack's data is one Zstandard frame, of the length of the noise as a varint, the noise, and the
// text. What is random stands apart in binary, so that the text repeats itself in long runs.
//
//	             noise                                 text
//	a segment    signature, growth of logBytes         key id, line feed, its records, line feed
//	a record     id, nanoseconds since the one before  the line after its time, line feed
//
// A record that begins in another way stands whole in the text. Hashes are worked out again.
const (
	signatureSize = 64
	idSize        = 16
	beforeID      = `{"version":1,"id":"`
	beforeTime    = `","time":"`
	// maxUnpacked is more than any pack expands to.
	maxUnpacked = 4 * packBytes
)

var errMalformed = errors.New("its data is malformed")

// opening returns the beginning of a record's line, up to the comma after its time.
func opening(id []byte, nanoseconds int64) string {
	return beforeID + hex.EncodeToString(id) + beforeTime + time.Unix(0, nanoseconds).UTC().Format(time.RFC3339Nano) + `"`
}

// cutOpening is the inverse of opening, for the lines that it restores exactly.
func cutOpening(line string) (id []byte, nanoseconds int64, rest string, ok bool) {
	digits, rest, _ := strings.Cut(strings.TrimPrefix(line, beforeID), beforeTime)
	stamp, rest, _ := strings.Cut(rest, `"`)
	id, _ = hex.DecodeString(digits)
	at, _ := time.Parse(time.RFC3339Nano, stamp)
	return id, at.UnixNano(), rest, len(id) == idSize && strings.HasPrefix(rest, ",") && opening(id, at.UnixNano())+rest == line
}

func compress(run []*v1alpha1.AuditSegment) ([]byte, error) {
	var noise, text []byte
	var logBytes, clock int64
	for _, segment := range run {
		spec := &segment.Spec
		signature, err := base64.StdEncoding.DecodeString(spec.Signature.Value)
		if err != nil {
			return nil, fmt.Errorf("the signature of AuditSegment %s: %w", segment.Name, err)
		}
		noise, logBytes = binary.AppendVarint(append(noise, signature...), spec.LogBytes-logBytes), spec.LogBytes
		text = append(append(text, spec.Signature.KeyID...), '\n')
		for _, line := range spec.Records {
			if id, at, rest, ok := cutOpening(line); ok {
				noise, clock, line = binary.AppendVarint(append(noise, id...), at-clock), at, rest
			}
			text = append(append(text, line...), '\n')
		}
		text = append(text, '\n')
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(packBytes))
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(append(append(binary.AppendVarint(nil, int64(len(noise))), noise...), text...), nil), nil
}

// column is bytes that are read from the front. Reading past the end gives zeros and sets short.
type column struct {
	rest  []byte
	short bool
}

func (c *column) take(n int64) []byte {
	if n < 0 || n > int64(len(c.rest)) {
		c.short = true
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *column) number() int64 {
	value, n := binary.Varint(c.rest)
	c.short = c.short || n <= 0
	c.take(int64(n))
	return value
}

func (c *column) line() []byte {
	line, rest, found := bytes.Cut(c.rest, []byte{'\n'})
	c.rest, c.short = rest, c.short || !found
	return line
}

// expand returns the segments as they were stored, but for their metadata.
func expand(pack *v1alpha1.AuditPackSpec) (run []*v1alpha1.AuditSegment, err error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxUnpacked))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	text := &column{}
	if text.rest, err = decoder.DecodeAll(pack.Data, nil); err != nil {
		return nil, fmt.Errorf("%w: %w", errMalformed, err)
	}
	noise := &column{rest: text.take(text.number())}
	last, clock := Mark{Sequence: pack.First - 1, Hash: pack.Previous}, int64(0)
	for len(text.rest) > 0 && !noise.short {
		spec := v1alpha1.AuditSegmentSpec{Sequence: last.Sequence + 1, Previous: last.Hash}
		spec.Signature = v1alpha1.Signature{KeyID: string(text.line()), Value: base64.StdEncoding.EncodeToString(noise.take(signatureSize))}
		spec.LogBytes = last.LogBytes + noise.number()
		for line := text.line(); len(line) > 0 && !noise.short; line = text.line() {
			begin := ""
			if line[0] == ',' {
				id := noise.take(idSize)
				clock += noise.number()
				begin = opening(id, clock)
			}
			spec.Records = append(spec.Records, begin+string(line))
		}
		spec.Hash = segmentHash(spec.Sequence, spec.Previous, recordHashes(&spec))
		segment := &v1alpha1.AuditSegment{Spec: spec}
		segment.Name = segmentName(spec.Sequence)
		run, last = append(run, segment), markOf(segment)
	}
	if text.short || noise.short || len(noise.rest) > 0 || len(run) == 0 || last.Sequence != pack.Last {
		return nil, errMalformed
	}
	return run, nil
}
