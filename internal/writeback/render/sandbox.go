package render

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/countersign/countersign/internal/writeback/checkout"
)

// mount is where Kustomize sees the checkout, and begins the names of the other repositories' folders. Nobody can know it
// in advance, so a path that climbs out of one repository cannot lead into another, nor back.
var mount = "/countersign-" + rand.Text()

// sandbox is the file system that Kustomize gets. Kustomize has no switch for remote references,
// so each kustomization is vetted as it is read, and given names in the sandbox for them.
type sandbox struct {
	// files and virtual are those of the checkout, which is the first of the volumes.
	files     *reader
	virtual   map[string][]byte
	volumes   []*volume
	refused   error
	ownSchema bool
	shared    bool
	focus     *focus
	excerpt   excerpt
	// fetch replaces the remote references of the kustomization in a folder.
	fetch func(in *volume, dir string, k *types.Kustomization) error
	// inflate renders a kustomization's helmCharts into resources.
	inflate func(in *volume, file string, k *types.Kustomization) error
}

// volume is one repository in the sandbox.
type volume struct {
	root string
	// url is empty for the checkout.
	url   string
	files *reader
	// virtual holds files that the repository does not, and links the names that stand for folders of other volumes.
	virtual map[string][]byte
	links   map[string]string
}

// show returns a name in the volume as people know it.
func (v *volume) show(name string) string {
	if v.url == "" {
		return name
	}
	return v.url + "//" + name
}

// read returns the content of a file that is named as the sandbox resolves it.
func (v *volume) read(name string) ([]byte, error) {
	if content := v.virtual[name]; content != nil {
		return content, nil
	}
	return v.files.Read(name)
}

// explain returns the text of Kustomize's error with paths as people know them.
func (s *sandbox) explain(err error) string {
	text := err.Error()
	for _, v := range slices.Backward(s.volumes) { // A later root may begin with an earlier one.
		text = strings.NewReplacer(v.root+"/", v.show(""), v.root, v.show(".")).Replace(text)
	}
	return text
}

func (s *sandbox) refuse(err error) error {
	if s.refused == nil {
		s.refused = err
	}
	return err
}

// locate returns the volume that a path lies in, and the path within it.
func (s *sandbox) locate(name string) (*volume, string, error) {
	if s.volumes == nil {
		s.volumes = []*volume{{root: mount, files: s.files, virtual: s.virtual, links: map[string]string{}}}
	}
	name = filepath.ToSlash(filepath.Clean(name)) + "/"
	for _, v := range s.volumes {
		relative, inside := strings.CutPrefix(name, v.root+"/")
		if !inside {
			continue
		}
		if target, isLink := v.links[path.Clean(relative)]; isLink {
			return s.locate(target)
		}
		return v, path.Clean(relative), nil
	}
	return nil, "", s.refuse(fmt.Errorf("a kustomization names a path that %w", checkout.ErrOutside))
}

func (s *sandbox) resolve(name string) (*volume, string, error) {
	in, relative, err := s.locate(name)
	if err != nil || in.virtual[relative] != nil {
		return in, relative, err
	}
	resolved, err := in.files.Resolve(relative)
	if errors.Is(err, checkout.ErrOutside) {
		return nil, "", s.refuse(err)
	}
	return in, resolved, err
}

func (s *sandbox) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	in, resolved, err := s.resolve(name)
	if err != nil {
		return "", "", err
	}
	if in.files.IsDir(resolved) {
		return filesys.ConfirmedDir(path.Join(in.root, resolved)), "", nil
	}
	return filesys.ConfirmedDir(path.Join(in.root, path.Dir(resolved))), path.Base(resolved), nil
}

func (s *sandbox) ReadFile(name string) ([]byte, error) {
	in, resolved, err := s.resolve(name)
	if err != nil {
		return nil, err
	}
	content, err := in.read(resolved)
	if err != nil || !IsKustomization(name) {
		return content, err
	}
	var k types.Kustomization
	if k.Unmarshal(content) != nil {
		return content, nil //nolint:nilerr // Kustomize parses it the same way, and reports what is wrong.
	}
	_, name, _ = s.locate(name)
	changed, err := s.prepare(in, name, &k)
	if err != nil {
		return nil, s.refuse(err)
	}
	if changed {
		return json.Marshal(k)
	}
	return content, nil
}

// prepare makes a kustomization one that Kustomize builds without a program or the network.
func (s *sandbox) prepare(in *volume, file string, k *types.Kustomization) (changed bool, err error) {
	hasCharts := len(k.HelmCharts)+len(k.HelmChartInflationGenerator) > 0
	if s.shared && (hasCharts || len(k.OpenAPI) > 0) {
		return false, errAlone
	}
	s.ownSchema = s.ownSchema || len(k.OpenAPI) > 0
	hasBases := len(k.Bases) > 0 //nolint:staticcheck // Repositories still use them, and Kustomize would print a warning.
	if k.FixKustomization(); s.excerpt != nil {
		s.excerpt.narrow(in.files.Tree, path.Dir(file), k)
	}
	fetched, err := s.vet(in, path.Dir(file), k)
	if err != nil {
		return false, fmt.Errorf("%s %w", in.show(file), err)
	}
	if s.inflate != nil {
		if err := s.inflate(in, file, k); err != nil {
			return false, fmt.Errorf("%s: %w", in.show(file), err)
		}
	}
	if s.focus != nil && !fetched { // It would take what was fetched for the files of other objects.
		s.focus.narrow(in.files.Tree, path.Dir(file), k)
	}
	return hasCharts || hasBases || fetched || s.focus != nil || s.excerpt != nil, nil
}

func (s *sandbox) IsDir(name string) bool {
	in, resolved, err := s.resolve(name)
	return err == nil && in.files.IsDir(resolved)
}

func (s *sandbox) Exists(name string) bool {
	_, _, err := s.resolve(name)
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
