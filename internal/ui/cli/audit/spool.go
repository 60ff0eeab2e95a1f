package audit

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
)

// entryHead is the room before an entry's text: the offset of its group's next entry, and its own length.
const entryHead = 16

// spool sorts text into groups in a temporary file. Each group is a linked list there, so memory
// holds only its two ends.
type spool struct {
	file *os.File
	size int64
	// firsts is in the order in which the groups began.
	firsts []int64
	lasts  map[string]int64
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "countersign-audit-*")
	if err != nil {
		return nil, fmt.Errorf("the html format needs a temporary file: %w", err)
	}
	// Where the system lets an open file go, none is left behind by a broken pipe or a kill.
	_ = os.Remove(file.Name())
	return &spool{file: file, lasts: map[string]int64{}}, nil
}

func (s *spool) close() {
	_ = s.file.Close()
	_ = os.Remove(s.file.Name())
}

func (s *spool) has(group string) bool {
	_, ok := s.lasts[group]
	return ok
}

func (s *spool) add(group string, text []byte) error {
	if last, ok := s.lasts[group]; !ok {
		s.firsts = append(s.firsts, s.size)
	} else if _, err := s.file.WriteAt(binary.BigEndian.AppendUint64(nil, uint64(s.size)), last); err != nil {
		return err
	}
	entry := append(binary.BigEndian.AppendUint64(make([]byte, entryHead/2), uint64(len(text))), text...)
	_, err := s.file.WriteAt(entry, s.size)
	s.lasts[group], s.size = s.size, s.size+int64(len(entry))
	return err
}

// copy writes the group that begins at an offset.
func (s *spool) copy(w io.Writer, first int64) error {
	head := make([]byte, entryHead)
	for at, more := first, true; more; more = at != 0 {
		if _, err := s.file.ReadAt(head, at); err != nil {
			return err
		}
		if _, err := io.Copy(w, io.NewSectionReader(s.file, at+entryHead, int64(binary.BigEndian.Uint64(head[entryHead/2:])))); err != nil {
			return err
		}
		at = int64(binary.BigEndian.Uint64(head))
	}
	return nil
}
