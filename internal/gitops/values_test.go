package gitops_test

import (
	"errors"
	"testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	standin "github.com/countersign/countersign/test/standins/gitops"
)

func TestCleanURL(t *testing.T) {
	for raw, want := range map[string]string{
		"https://git.example.com/org/apps.git":           "https://git.example.com/org/apps.git",
		"https://token@git.example.com/org/apps":         "https://git.example.com/org/apps",
		"https://bot:p@ss/word@git.example.com/org/apps": "https://git.example.com/org/apps",
		"https://bot:pass/word@git.example.com/org/apps": "https://git.example.com/org/apps",
		"https://bot:pass?word@git.example.com/org/apps": "https://git.example.com/org/apps",
		"https://bot:secret@git.example.com/@org/apps":   "https://git.example.com/@org/apps",
		"https://git.example.com/org/apps?token=secret":  "https://git.example.com/org/apps",
		"https://git.example.com/@org/apps":              "https://git.example.com/@org/apps",
		"ssh://git:secret@git.example.com:22/org/apps":   "ssh://git@git.example.com:22/org/apps",
		"git@git.example.com:org/apps.git":               "git@git.example.com:org/apps.git",
	} {
		if got := gitops.CleanURL(raw); got != want {
			t.Errorf("CleanURL(%q) = %q, want %q", raw, got, want)
		}
	}
}

func TestSameRepository(t *testing.T) {
	for other, want := range map[string]bool{
		"git@git.example.com:Org/apps.git":      true,
		"ssh://git@git.example.com:22/org/apps": true,
		"https://git.example.com/org/apps.git/": true,
		"https://git.example.com/org/apps2":     false,
		"https://example.com/org/apps":          false,
		"":                                      false,
	} {
		if got := gitops.SameRepository("https://git.example.com/org/apps", other); got != want {
			t.Errorf("%q: got %t", other, got)
		}
	}
}

func TestSensitive(t *testing.T) {
	for _, c := range []struct{ apiVersion, kind, path, after, class string }{
		{"apps/v1", "Deployment", standin.CPU, `"1"`, ""},
		{"apps/v1", "Deployment", "/metadata/labels/image", `"x"`, ""},
		{"apps/v1", "Deployment", "/spec/replicas", "3", "replicas"},
		{"apps/v1", "Deployment", "/spec/template/spec/containers/[name=app]/image", `"x"`, "image"},
		{"apps/v1", "Deployment", "/spec/template/spec/containers", `[{"name":"app","image":"x"}]`, "image"},
		{"apps/v1", "Deployment", "/spec/template/spec/securityContext/runAsUser", "0", "security context"},
		{"apps/v1", "Deployment", "/spec/template/spec/serviceAccountName", `"x"`, "RBAC"},
		{"autoscaling/v2", "HorizontalPodAutoscaler", "/spec/maxReplicas", "9", "replicas"},
		{"rbac.authorization.k8s.io/v1", "ClusterRole", "/rules", "[]", "RBAC"},
		{"rbac.authorization.k8s.io/v1", "ClusterRole", "/metadata/labels/team", `"x"`, ""},
		{"rbac.authorization.k8s.io/v1", "ClusterRole", "/metadata/labels/rbac.authorization.k8s.io~1aggregate-to-admin", `"true"`, "RBAC"},
		{"v1", "Service", "/spec/selector/app", `"x"`, "routing"},
		{"networking.k8s.io/v1", "Ingress", "/metadata/annotations/example.com~1rewrite", `"/"`, "routing"},
		{"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "/webhooks/[name=a]/failurePolicy", `"Ignore"`, "webhook"},
		{"v1", "Namespace", "/metadata/labels", `{"pod-security.kubernetes.io/enforce":"privileged"}`, "security context"},
		{"security.istio.io/v1", "AuthorizationPolicy", "/spec/action", `"ALLOW"`, "RBAC"},
		{"cilium.io/v2", "CiliumNetworkPolicy", "/spec/egress", "[]", "routing"},
		{"karpenter.sh/v1", "NodePool", "/spec/limits/cpu", `"200"`, ""},
	} {
		if got := gitops.Sensitive(v1.ObjectRef{APIVersion: c.apiVersion, Kind: c.kind}, v1.FieldChange{Path: c.path, After: c.after}); got != c.class {
			t.Errorf("%s %s: got %q, want %q", c.kind, c.path, got, c.class)
		}
	}
}

func TestBlockedByConfigSync(t *testing.T) {
	if !gitops.BlockedByConfigSync(errors.New(`admission webhook "v1.apps.admission-webhook.configsync.gke.io" denied the request: not allowed`)) ||
		gitops.BlockedByConfigSync(errors.New(`admission webhook "policy.example.com" denied the request`)) || gitops.BlockedByConfigSync(nil) {
		t.Error("only Config Sync's denial counts")
	}
}
