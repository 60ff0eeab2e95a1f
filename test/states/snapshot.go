// Package states holds Proposals and patches in each state that people are shown, and compares what a channel makes of
// them with a stored snapshot.
package states

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

// Snapshot draws every state, and compares the result with testdata/<name>.txt. With COUNTERSIGN_TEST_UPDATE=1 it
// writes that file instead.
func Snapshot(t *testing.T, name string, draw func(State) string) {
	t.Helper()
	var got strings.Builder
	for _, state := range All() {
		if drawn := strings.TrimSpace(draw(state)); drawn != "" {
			got.WriteString("======== " + state.Name + "\n" + drawn + "\n")
		}
	}
	file := filepath.Join("testdata", name+".txt")
	if os.Getenv("COUNTERSIGN_TEST_UPDATE") == "1" {
		if err := os.WriteFile(file, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if diff := udiff.Unified(file, "now", string(want), got.String()); diff != "" {
		t.Errorf("The output has changed. If that is meant, run the test with COUNTERSIGN_TEST_UPDATE=1.\n%s", diff)
	}
}
