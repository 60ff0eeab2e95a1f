package judge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// These are the causes for which an owner cannot be rendered.
var (
	errElsewhere = errors.New("source elsewhere")
	errNoPath    = errors.New("path not in Git")
	errNoChart   = errors.New("chart not at hand")
	errRemote    = errors.New("remote base or chart of a kustomization not at hand")
	errPlugin    = errors.New("plugin or Jsonnet")
	errBuild     = errors.New("build fails")
)

func causeOf(err error) string {
	for _, cause := range []error{errElsewhere, errNoPath, errNoChart, errRemote, errPlugin} {
		if errors.Is(err, cause) {
			return cause.Error()
		}
	}
	return errBuild.Error()
}

// programs runs helm and kustomize, and keeps them to the listed hosts.
type programs struct {
	Options
	scratch string
	// deadEnd is the proxy for every host that is not listed. It stops what no file here shows, such as a remote base's own bases.
	deadEnd *httptest.Server
	pulled  map[string]download
}

func newPrograms(o Options) (*programs, error) {
	for _, name := range []string{"helm", "kustomize", o.Program} {
		if _, err := exec.LookPath(name); err != nil {
			return nil, err
		}
	}
	scratch, err := os.MkdirTemp("", "editrate")
	if err != nil {
		return nil, err
	}
	refuse := func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.Host+" is not in -chart-host", http.StatusForbidden)
	}
	return &programs{Options: o, scratch: scratch, deadEnd: httptest.NewServer(http.HandlerFunc(refuse)), pulled: map[string]download{}}, nil
}

func (p *programs) close() {
	p.deadEnd.Close()
	_ = os.RemoveAll(p.scratch)
}

func (p *programs) environment() []string {
	var direct []string
	for _, host := range p.Hosts {
		name, _, _ := strings.Cut(host, ":")
		direct = append(direct, name)
	}
	env := append(os.Environ(), "GIT_ALLOW_PROTOCOL=http:https", "GIT_TERMINAL_PROMPT=0", "KUBECONFIG="+os.DevNull)
	for name, value := range map[string]string{"http_proxy": p.deadEnd.URL, "https_proxy": p.deadEnd.URL, "no_proxy": strings.Join(direct, ",")} {
		env = append(env, name+"="+value, strings.ToUpper(name)+"="+value)
	}
	return env
}

func (p *programs) run(dir, name string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	// The programs are short-lived, and spend a third less with a lazy collector.
	cmd.Env = append(p.environment(), "GOGC=400", "HOME="+p.scratch, "XDG_CACHE_HOME="+p.scratch, "XDG_CONFIG_HOME="+p.scratch)
	stdout, err := cmd.Output()
	if err != nil {
		said := bytes.TrimSpace(stderr.Bytes())
		return nil, fmt.Errorf("%w: %s: %w: %.600s", errBuild, name, err, said[max(0, bytes.Index(said, []byte("Error:"))):])
	}
	return stdout, nil
}

// stored returns what build gave for this key in any earlier run. Failures are not kept, as a host may have been down.
func (p *programs) stored(key string, build func() ([]byte, error)) ([]byte, error) {
	if p.Cache == "" {
		return build()
	}
	file := filepath.Join(p.Cache, key)
	if content, err := os.ReadFile(file); err == nil {
		return content, nil
	}
	content, err := build()
	if err != nil {
		return nil, err
	}
	// Another run may be reading the folder. A cache that cannot be written only costs time.
	draft := fmt.Sprint(file, ".", os.Getpid())
	if os.MkdirAll(p.Cache, 0o755) == nil && os.WriteFile(draft, content, 0o644) == nil {
		_ = os.Rename(draft, file)
	}
	return content, nil
}

var address = regexp.MustCompile(`^(?:git::)?(?:[a-z+]+://(?:[^/@]+@)?([^/]+)|\w+@([^:/]+)|([\w-]+(?:\.[\w-]+)+(?::\d+)?)[/:])`)

// hostOf returns the host of a URL in any of Git's spellings, and nothing for a path.
func hostOf(url string) string {
	if match := address.FindStringSubmatch(url); match != nil {
		return strings.Join(match[1:], "")
	}
	return ""
}

func (p *programs) allows(url string) bool {
	return slices.ContainsFunc(p.Hosts, func(pattern string) bool {
		matches, _ := path.Match(pattern, hostOf(url))
		return matches
	})
}

var scheme = regexp.MustCompile(`^([a-z+]+://)?([^/@]+@)?`)

// canonical makes the spellings of a repository's URL equal.
func canonical(url string) string {
	url = strings.Replace(scheme.ReplaceAllString(strings.ToLower(url), ""), ":", "/", 1)
	return strings.TrimSuffix(strings.TrimSuffix(url, "/"), ".git")
}

// chartRepo returns the checkout that -chart-repo gives for a URL, if any.
func (p *programs) chartRepo(url string) string {
	for _, entry := range p.ChartRepos {
		if given, dir, _ := strings.Cut(entry, "="); canonical(given) == canonical(url) {
			return dir
		}
	}
	return ""
}
