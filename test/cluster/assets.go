package cluster

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

//go:embed assets.sh
var assetsScript string

// Assets returns the folder that holds kube-apiserver, etcd and kubectl, fetching them on first use.
func Assets() (string, error) {
	if os.Getenv("COUNTERSIGN_TEST_FAST") != "" {
		return "", errors.New("make test-fast starts no API server: begin this test's name with TestSlow, which leaves it to make test")
	}
	cmd := exec.CommandContext(context.Background(), "sh", "-c", assetsScript)
	cmd.Stderr = os.Stderr
	dir, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("getting kube-apiserver and etcd (set KUBEBUILDER_ASSETS to use your own): %w", err)
	}
	return strings.TrimSpace(string(dir)), nil
}
