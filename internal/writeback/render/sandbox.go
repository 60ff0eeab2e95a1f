package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// mount is where Kustomize sees the checkout. Being below the root, a path that climbs out stays out.
const mount = "/countersign-checkout"

// remote matches every reference that Kustomize would download, or hand to the git program.
var remote = regexp.MustCompile(`(?i)(^|=)(git::|https?:|[a-z+]+://|github\.com[/:]|[a-z][a-z0-9-]*@)`)

// sandbox is the file system that Kustomize gets. Kustomize has no switch for remote references,
// so each kustomization is vetted as it is read.
type sandbox struct {
	files     *reader
	virtual   map[string][]byte
	refused   error
	ownSchema bool
	shared    bool
	focus     *focus
	// inflate renders a kustomization's helmCharts into resources.
	inflate func(file string, k *types.Kustomization) error
}

func (s *sandbox) refuse(err error) error {
	if s.refused == nil {
		s.refused = err
	}
	return err
}

func (s *sandbox) resolve(name string) (string, error) {
	relative, inside := strings.CutPrefix(filepath.ToSlash(filepath.Clean(name))+"/", mount+"/")
	if !inside {
		return "", s.refuse(fmt.Errorf("a kustomization names a path that %w", checkout.ErrOutside))
	}
	if relative = path.Clean(relative); s.virtual[relative] != nil {
		return relative, nil
	}
	resolved, err := s.files.Resolve(relative)
	if errors.Is(err, checkout.ErrOutside) {
		return "", s.refuse(err)
	}
	return resolved, err
}

func (s *sandbox) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	resolved, err := s.resolve(name)
	if err != nil || s.files.IsDir(resolved) {
		return filesys.ConfirmedDir(path.Join(mount, resolved)), "", err
	}
	return filesys.ConfirmedDir(path.Join(mount, path.Dir(resolved))), path.Base(resolved), nil
}

func (s *sandbox) ReadFile(name string) ([]byte, error) {
	resolved, err := s.resolve(name)
	if err != nil {
		return nil, err
	}
	content := s.virtual[resolved]
	if content == nil {
		if content, err = s.files.Read(resolved); err != nil {
			return nil, err
		}
	}
	var k types.Kustomization
	if !IsKustomization(name) || k.Unmarshal(content) != nil {
		return content, nil //nolint:nilerr // Kustomize parses it the same way, and reports what is wrong.
	}
	if s.shared && len(k.OpenAPI)+len(k.HelmCharts)+len(k.HelmChartInflationGenerator) > 0 {
		return nil, s.refuse(errAlone)
	}
	name = strings.TrimPrefix(filepath.ToSlash(name), mount+"/")
	if err := s.vet(path.Dir(name), k); err != nil {
		return nil, s.refuse(fmt.Errorf("%s %w", name, err))
	}
	// Kustomize would run the helm program for charts, and print a warning for bases.
	rewritten := len(k.HelmCharts)+len(k.HelmChartInflationGenerator)+len(k.Bases) > 0 //nolint:staticcheck // Repositories still use them.
	if k.FixKustomization(); s.inflate != nil {
		if err := s.inflate(name, &k); err != nil {
			return nil, s.refuse(fmt.Errorf("%s: %w", name, err))
		}
	}
	if s.focus != nil {
		s.focus.narrow(s.files.Tree, path.Dir(name), &k)
	}
	if rewritten || s.focus != nil {
		return json.Marshal(k)
	}
	return content, nil
}

func (s *sandbox) vet(dir string, k types.Kustomization) error {
	k.ConfigMapGenerator, k.SecretGenerator = slices.Clone(k.ConfigMapGenerator), slices.Clone(k.SecretGenerator)
	k.FixKustomization()
	s.ownSchema = s.ownSchema || len(k.OpenAPI) > 0
	for _, reference := range References(k) {
		if remote.MatchString(reference) {
			return fmt.Errorf("refers to %s, and remote bases and files are not fetched", normalURL(strings.Split(reference, "?")[0]))
		}
	}
	for _, entry := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		if err := s.vetPlugin(dir, entry); err != nil {
			return err
		}
	}
	return nil
}

// vetPlugin admits the configuration of built-in plugins, written inline or in a file.
func (s *sandbox) vetPlugin(dir, entry string) error {
	content, name := []byte(entry), path.Join(dir, entry)
	if path.IsAbs(entry) || strings.HasPrefix(path.Base(name), inflatedPrefix) { // Kustomize would read another text than is vetted.
		return fmt.Errorf("takes a plugin's configuration from %s, which is not a file of the repository", entry)
	}
	if s.files.IsDir(name) {
		return fmt.Errorf("builds its plugins' configuration from the folder %s, which is not supported", entry)
	}
	if file, err := s.files.Read(name); err == nil {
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
			return fmt.Errorf("gives %s a remote file, and remote files are not fetched", Text(config, "kind"))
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
	// An inline document is not a name, and a URL cannot hold a line break before its fragment.
	names = slices.DeleteFunc(names, func(name string) bool {
		first, _, inline := strings.Cut(name, "\n")
		return name == "" || inline && !remote.MatchString(first)
	})
	for _, generator := range k.ConfigMapGenerator {
		names = slices.Concat(names, generator.FileSources, generator.EnvSources)
	}
	for _, generator := range k.SecretGenerator {
		names = slices.Concat(names, generator.FileSources, generator.EnvSources)
	}
	return names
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

func (s *sandbox) IsDir(name string) bool {
	resolved, err := s.resolve(name)
	return err == nil && s.files.IsDir(resolved)
}

func (s *sandbox) Exists(name string) bool {
	_, err := s.resolve(name)
	return err == nil
}

// A build neither writes nor lists.

func (*sandbox) Create(string) (filesys.File, error)  { return nil, errors.ErrUnsupported }
func (*sandbox) Open(string) (filesys.File, error)    { return nil, errors.ErrUnsupported }
func (*sandbox) Mkdir(string) error                   { return errors.ErrUnsupported }
func (*sandbox) MkdirAll(string) error                { return errors.ErrUnsupported }
func (*sandbox) RemoveAll(string) error               { return errors.ErrUnsupported }
func (*sandbox) ReadDir(string) ([]string, error)     { return nil, errors.ErrUnsupported }
func (*sandbox) Glob(string) ([]string, error)        { return nil, errors.ErrUnsupported }
func (*sandbox) WriteFile(string, []byte) error       { return errors.ErrUnsupported }
func (*sandbox) Walk(string, filepath.WalkFunc) error { return errors.ErrUnsupported }
