package render

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/countersign/countersign/internal/writeback/bases"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// vet fetches what a kustomization names by URL, and refuses it if anything is left that Kustomize would fetch or run.
func (s *sandbox) vet(in *volume, dir string, k *types.Kustomization) (fetched bool, err error) {
	for _, entry := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		// Kustomize would read another text than is vetted.
		if base := path.Base(path.Join(dir, entry)); path.IsAbs(entry) || strings.HasPrefix(base, inflatedPrefix) || strings.HasPrefix(base, remotePrefix) {
			return false, fmt.Errorf("takes a plugin's configuration from %s, which is not a file of the repository", bases.Shown(entry))
		}
	}
	references := References(*k)
	if fetched = s.fetch != nil && slices.ContainsFunc(references, remote.MatchString); fetched {
		if err := s.fetch(in, dir, k); err != nil {
			return false, err
		}
		references = References(*k)
	}
	if i := slices.IndexFunc(references, remote.MatchString); i >= 0 {
		return false, fmt.Errorf("refers to %s, which is not fetched in that place", bases.Shown(references[i]))
	}
	for _, entry := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		if err := vetPlugin(in, dir, entry); err != nil {
			return false, err
		}
	}
	return fetched, nil
}

// vetPlugin admits the configuration of built-in plugins, written inline or in a file.
func vetPlugin(in *volume, dir, entry string) error {
	content, name := []byte(entry), path.Join(dir, entry)
	if in.files.IsDir(name) {
		return fmt.Errorf("builds its plugins' configuration from the folder %s, which is not supported", entry)
	}
	if file, err := in.read(name); err == nil {
		content = file
	}
	configs, err := yamledit.Documents(content)
	if err != nil {
		return fmt.Errorf("has a plugin configuration that cannot be read: %w", err)
	}
	for _, config := range configs {
		if Map(config) != nil && (Text(config, "apiVersion") != "builtin" || strings.HasPrefix(Text(config, "kind"), "Helm")) {
			return fmt.Errorf("uses the plugin %s, and Countersign runs no programs", Text(config, "kind"))
		}
		if slices.ContainsFunc(PluginReferences(config), remote.MatchString) {
			return fmt.Errorf("gives %s a remote file, and those of a plugin are not fetched", Text(config, "kind"))
		}
	}
	return nil
}

// References returns the files and folders that a kustomization names. FixKustomization must have run.
func References(k types.Kustomization) []string {
	names := slices.Concat(k.Resources, k.Components, k.Crds, k.Configurations, k.Generators, k.Transformers, k.Validators, []string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Repositories still use it.
		names = append(names, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // Repositories still use it.
		names = append(names, string(patch))
	}
	for _, replacement := range k.Replacements {
		names = append(names, replacement.Path)
	}
	for _, chart := range k.HelmCharts {
		names = slices.Concat(names, []string{chart.ValuesFile}, chart.AdditionalValuesFiles)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || isInline(name) })
	for _, generator := range k.ConfigMapGenerator {
		names = slices.Concat(names, generator.FileSources, generator.EnvSources)
	}
	for _, generator := range k.SecretGenerator {
		names = slices.Concat(names, generator.FileSources, generator.EnvSources)
	}
	return names
}

// isInline tells a document from a name. A URL cannot hold a line break before its fragment.
func isInline(entry string) bool {
	first, _, broken := strings.Cut(entry, "\n")
	return broken && !remote.MatchString(first)
}

// PluginReferences returns what may name a file in a built-in plugin's configuration.
func PluginReferences(config any) (names []string) {
	for _, item := range List(config) {
		names = append(names, PluginReferences(item)...)
	}
	for key, value := range Map(config) {
		// Kustomize reads these keys through encoding/json, which folds case.
		if !slices.ContainsFunc([]string{"path", "paths", "files", "env", "envs", "targetFilePath"}, func(k string) bool { return strings.EqualFold(k, key) }) {
			names = append(names, PluginReferences(value)...)
			continue
		}
		for _, item := range append(slices.Clip(List(value)), value) {
			if name := Text(item); name != "" && !strings.Contains(strings.Split(name, "#")[0], "\n") {
				names = append(names, name)
			}
		}
	}
	return names
}
