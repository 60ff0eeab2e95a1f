package secretfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestEachReadSeesTheFileAsItIsNow(t *testing.T) {
	name := filepath.Join(t.TempDir(), "token")
	after := func(content string) (string, error) {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return File(name).Read()
	}
	if _, err := File(name).Read(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
	for want, content := range map[string]string{"first": "first\n", "two words": " two words\r\n"} {
		if got, err := after(content); got != want || err != nil {
			t.Errorf("%q reads as %q, %v", content, got, err)
		}
	}
	if _, err := after(" \n"); err == nil || err.Error() != name+" is empty" {
		t.Errorf("a blank file gives %v", err)
	}
}
