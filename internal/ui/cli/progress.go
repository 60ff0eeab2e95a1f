package cli

import (
	"fmt"
	"io"
)

// Progress reports one step of long work. Give it standard error, so that output stays fit for a pipe.
func Progress(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Line(fmt.Sprintf(format, args...)))
}

// Meter returns a writer that reports progress to w by the bytes that it is given.
func Meter(w io.Writer) io.Writer { return &meter{progress: w} }

type meter struct {
	progress io.Writer
	written  int64
}

func (m *meter) Write(p []byte) (int, error) {
	const step = 32 << 20
	before := m.written
	if m.written += int64(len(p)); m.written/step > before/step {
		Progress(m.progress, "%d MiB so far", m.written>>20)
	}
	return len(p), nil
}
