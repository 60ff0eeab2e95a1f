package argocd

import (
	"context"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/gitops"
)

// settings is the argocd-cm ConfigMap. Without one, the defaults hold.
type settings struct {
	data map[string]string
	// unreadable is set if the ConfigMap may exist but cannot be read.
	unreadable bool
}

func readSettings(ctx context.Context, at site, namespace string) (settings, error) {
	obj, err := at.Get(ctx, gitops.ConfigMaps, namespace, "argocd-cm")
	if at.outOfReach(err) {
		return settings{unreadable: true}, nil
	}
	return settings{data: gitops.Read[map[string]string](obj, "/data")}, err
}

func (s settings) tracksByLabel() bool {
	return s.data["application.resourceTrackingMethod"] == "label"
}

// recognises reports whether this Argo CD takes an object with the given installation id, or none, for its own.
func (s settings) recognises(installation string) bool {
	return s.unreadable || s.tracksByLabel() || s.data["installationID"] == installation
}

// globalRules returns the ignore rules that apply to every Application. One that does not parse ignores nothing.
func (s settings) globalRules() []rule {
	var rules []rule
	add := func(scope, separator, text string) {
		var r rule
		if text == "" || yaml.Unmarshal([]byte(text), &r) != nil {
			return
		}
		if group, kind, grouped := strings.Cut(scope, separator); grouped {
			r.Group, r.Kind = group, kind
		} else if r.Group, r.Kind = "", scope; scope == "all" {
			r.Group, r.Kind = "*", "*"
		}
		rules = append(rules, r)
	}
	for _, key := range slices.Sorted(maps.Keys(s.data)) {
		if scope, ok := strings.CutPrefix(key, "resource.customizations.ignoreDifferences."); ok {
			add(scope, "_", s.data[key])
		}
	}
	var combined map[string]struct{ IgnoreDifferences string }
	if yaml.Unmarshal([]byte(s.data["resource.customizations"]), &combined) == nil {
		for _, scope := range slices.Sorted(maps.Keys(combined)) {
			add(scope, "/", combined[scope].IgnoreDifferences)
		}
	}
	return rules
}
