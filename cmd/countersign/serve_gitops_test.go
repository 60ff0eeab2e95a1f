package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGitOpsSettings(t *testing.T) {
	kubeconfig := func(content string) string {
		name := filepath.Join(t.TempDir(), "kubeconfig")
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	for _, c := range []struct {
		part gitopsPart
		flag string
	}{
		{gitopsPart{namespace: "Argo CD"}, "--argocd-namespace"},
		{gitopsPart{namespace: "argocd", hubKubeconfig: filepath.Join(t.TempDir(), "absent")}, "--argocd-hub-kubeconfig"},
		{gitopsPart{namespace: "argocd", hubKubeconfig: kubeconfig("")}, "--argocd-hub-kubeconfig"},
	} {
		if err := c.part.check(); err == nil || !strings.Contains(err.Error(), c.flag) {
			t.Errorf("%+v: got %v, want an error that names %s", c.part, err, c.flag)
		}
	}
	valid := gitopsPart{namespace: "argocd", hubKubeconfig: kubeconfig(`{current-context: hub, contexts: [{name: hub, context: {cluster: hub}}], clusters: [{name: hub, cluster: {server: "http://hub.invalid"}}]}`)}
	if err := valid.check(); err != nil || valid.hub == nil {
		t.Errorf("a valid kubeconfig gave no hub: %v", err)
	}
}
