package judge

import (
	"crypto/sha256"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// snapshot is a copy of a clone, before an edit or after one.
type snapshot struct {
	*programs
	name, dir string
	// home is the clone's own URL, if one of its files spells it out.
	home    string
	files   []string
	facts   map[string]fact
	folders map[string]bool
	// parsed is keyed by content, so all snapshots of a clone share it.
	parsed map[[sha256.Size]byte][]object
	// base is the snapshot before the edit. Its renders hold here too where their inputs are the same.
	base     *snapshot
	renders  map[string]rendering
	closures map[string]*inputs
	// dataPatterns holds the files that each chart's templates ask for.
	dataPatterns map[string][]string
	// fresh takes no render from the base or from an earlier run.
	fresh bool
}

// fact is what is kept of a file's content.
type fact struct {
	sum [sha256.Size]byte
	// real is the file's name with links resolved.
	real string
	// These say whether it may hold an owner that applies others, a HelmRelease, and a Flux source or a ConfigMap.
	parents, releases, settings bool
}

var (
	parentKinds  = regexp.MustCompile(`kind"?: *["']?Application(Set)?\b|kustomize\.toolkit\.fluxcd\.io/v`)
	releaseKinds = regexp.MustCompile(`helm\.toolkit\.fluxcd\.io/v`)
	settingKinds = regexp.MustCompile(`kind"?: *["']?(ConfigMap|(Git|Helm|OCI)Repository)\b`)
)

func newSnapshot(p *programs, name, dir string) *snapshot {
	s := &snapshot{
		programs: p, name: name, dir: dir, facts: map[string]fact{}, folders: map[string]bool{}, dataPatterns: map[string][]string{},
		parsed: map[[sha256.Size]byte][]object{}, renders: map[string]rendering{}, closures: map[string]*inputs{},
	}
	s.scan(".", ".")
	s.files = sorted(s.facts)
	own := regexp.MustCompile(`(?i)(?:repoURL|url): *["']?([^\s"']+/` + regexp.QuoteMeta(s.shortName()) + `(?:\.git)?)/?["'\s]`)
	for _, name := range s.files {
		if f := s.facts[name]; s.home == "" && (f.parents || f.settings) {
			if match := own.FindSubmatch(s.content(name)); match != nil {
				s.home = string(match[1])
			}
		}
	}
	return s
}

// shortName is the repository's name without the "organisation+" that its folder may start with.
func (s *snapshot) shortName() string { return s.name[strings.LastIndex(s.name, "+")+1:] }

// scan lists a folder. It follows links, as the programs do.
func (s *snapshot) scan(dir, realDir string) {
	s.folders[dir] = true
	entries, _ := os.ReadDir(filepath.Join(s.dir, dir))
	for _, entry := range entries {
		name, target, isDir := path.Join(dir, entry.Name()), path.Join(realDir, entry.Name()), entry.IsDir()
		if entry.Type()&fs.ModeSymlink != 0 {
			link, _ := os.Readlink(filepath.Join(s.dir, name))
			info, err := os.Stat(filepath.Join(s.dir, name))
			target = path.Join(realDir, link)
			if err != nil || within(realDir, target) {
				continue
			}
			isDir = info.IsDir()
		}
		if isDir {
			s.scan(name, target)
		} else {
			s.learn(name, target)
		}
	}
}

func (s *snapshot) learn(name, target string) {
	content, err := os.ReadFile(filepath.Join(s.dir, name))
	if err != nil {
		delete(s.facts, name)
		return
	}
	f := fact{sum: sha256.Sum256(content), real: target}
	if isManifest(name) || path.Ext(name) == ".tpl" {
		f.parents, f.releases, f.settings = parentKinds.Match(content), releaseKinds.Match(content), settingKinds.Match(content)
	}
	s.facts[name] = f
}

// edited returns the snapshot of another copy, which differs in the given files.
func (s *snapshot) edited(dir string, changed []string) *snapshot {
	after := *s
	after.dir, after.base, after.fresh = dir, s, s.Thorough
	after.facts, after.folders = maps.Clone(s.facts), maps.Clone(s.folders)
	after.renders, after.closures, after.dataPatterns = map[string]rendering{}, map[string]*inputs{}, map[string][]string{}
	for name, f := range s.facts {
		if slices.Contains(changed, f.real) {
			after.learn(name, f.real)
		}
	}
	for _, name := range changed {
		after.learn(name, name)
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			after.folders[dir] = true
		}
	}
	after.files = sorted(after.facts)
	return &after
}

func (s *snapshot) has(parts ...string) bool {
	_, found := s.facts[path.Join(parts...)]
	return found
}

func (s *snapshot) content(name string) []byte {
	if !s.has(name) {
		return nil
	}
	content, _ := os.ReadFile(filepath.Join(s.dir, name))
	return content
}

// documents returns a file's maps, which the caller must not change.
func (s *snapshot) documents(name string) []object {
	sum := s.facts[name].sum
	if _, known := s.parsed[sum]; !known {
		s.parsed[sum], _ = documents(s.content(name))
	}
	return s.parsed[sum]
}

func (s *snapshot) document(name string) object {
	if all := s.documents(name); len(all) > 0 {
		return all[0]
	}
	return nil
}

// below returns the files in a folder and its subfolders.
func (s *snapshot) below(dir string) []string {
	if dir == "." {
		return s.files
	}
	from, _ := slices.BinarySearch(s.files, dir+"/")
	to, _ := slices.BinarySearch(s.files, dir+"0") // The character after the slash.
	return s.files[from:to]
}

// kustomization returns a folder's kustomization file, if it has one.
func (s *snapshot) kustomization(dir string) string {
	for _, name := range []string{"kustomization.yaml", "kustomization.yml", "Kustomization"} {
		if s.has(dir, name) {
			return path.Join(dir, name)
		}
	}
	return ""
}

// chartOf returns the folder of the innermost chart that holds a file, if one does.
func (s *snapshot) chartOf(name string) string {
	for dir := path.Dir(name); ; dir = path.Dir(dir) {
		if s.has(dir, "Chart.yaml") {
			return dir
		} else if dir == "." || dir == "/" {
			return ""
		}
	}
}

// isHome reports whether a URL is the clone's. Where no file names the clone, any URL may be.
func (s *snapshot) isHome(url string) bool {
	return url == "" || s.home == "" && s.chartRepo(url) == "" || strings.EqualFold(path.Base(canonical(url)), s.shortName())
}

// folderOf returns the folder that a source names. One of another URL counts if it exists here, as that may be a mirror.
func (s *snapshot) folderOf(url, dir string) (string, error) {
	dir = path.Join(".", dir)
	switch {
	case s.isHome(url) && s.folders[dir]:
		return dir, nil
	case s.isHome(url):
		return "", errNoPath
	case s.folders[dir] && dir != "." && s.chartRepo(url) == "":
		return dir, nil
	}
	return "", errElsewhere
}

func isYAML(name string) bool     { return path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" }
func isManifest(name string) bool { return isYAML(name) || path.Ext(name) == ".json" }

func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

func relative(dir, name string) string {
	rel, _ := filepath.Rel(dir, name)
	return rel
}
