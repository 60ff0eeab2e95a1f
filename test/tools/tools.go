// Package tools finds the helm and kustomize programs, which tests use to check the product's own rendering.
package tools

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

//go:embed assets.sh
var script string

// AddToPath puts both programs on this process's PATH, and fetches them if they are not installed.
func AddToPath() error {
	cmd := exec.Command("sh")
	cmd.Stdin, cmd.Stderr = strings.NewReader(script), os.Stderr
	folders, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("finding helm and kustomize: %w", err)
	}
	return os.Setenv("PATH", string(bytes.TrimSpace(folders))+":"+os.Getenv("PATH"))
}
