package github

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	gitPath        = regexp.MustCompile(`^/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)$`)
	repositoryName = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)

	// gitEnvironment keeps the developer's own Git settings out.
	gitEnvironment = []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH"),
		"GIT_AUTHOR_NAME=Stand-in", "GIT_AUTHOR_EMAIL=standin@example.com",
		"GIT_COMMITTER_NAME=Stand-in", "GIT_COMMITTER_EMAIL=standin@example.com",
	}
)

type repository struct {
	id        int64
	name, dir string
	private   bool
	branches  map[string]string // name -> SHA, read again after each write
	pulls     []*Pull
	statuses  map[string][]Status
}

// Credential is what one Git request authenticated with. It is empty for an anonymous request.
type Credential struct{ Username, Password string }

// Credentials returns what each Git request was sent with, whether or not it was valid.
func (s *Server) Credentials() []Credential {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.credentials)
}

// CloneURL returns the Git URL of a repository, named owner/name.
func (s *Server) CloneURL(name string) string { return s.URL + "/" + name + ".git" }

// CreateRepository creates an empty repository if there is none. A private one needs the token to clone, too.
func (s *Server) CreateRepository(name string, private bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	repo, err := s.ensureRepository(name)
	if err == nil {
		repo.private = private
	}
	return err
}

// Commit writes files (path to text) to main, creating the repository if needed. Other files stay.
func (s *Server) Commit(name string, files map[string]string) (cloneURL, sha string, err error) {
	sha, err = s.CommitTo(name, "main", files)
	return s.CloneURL(name), sha, err
}

// CommitTo writes files to a branch. A new branch starts from main.
func (s *Server) CommitTo(name, branch string, files map[string]string) (sha string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	repo, err := s.ensureRepository(name)
	if err != nil {
		return "", err
	}
	var stream strings.Builder
	fmt.Fprintf(&stream, "commit refs/heads/%s\ncommitter Stand-in <standin@example.com> %d +0000\ndata 12\nUpdate files\n", branch, time.Now().Unix())
	for _, from := range []string{branch, "main"} {
		if parent := repo.branches[from]; parent != "" {
			fmt.Fprintf(&stream, "from %s\n", parent)
			break
		}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", path, len(files[path]), files[path])
	}
	if err := s.write(repo, stream.String(), "fast-import", "--quiet"); err != nil {
		return "", err
	}
	return repo.branches[branch], nil
}

// File returns a file's text at a branch or commit.
func (s *Server) File(name, ref, path string) (string, error) {
	return s.Git(name, "cat-file", "blob", ref+":"+path)
}

// Git runs a command in the bare repository and returns what it printed, for whatever has no method here.
func (s *Server) Git(name string, args ...string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	repo, err := s.repository(name)
	if err != nil {
		return "", err
	}
	out, err := s.run(repo.dir, "", args...)
	if err != nil {
		return "", err
	}
	return out, s.refresh(repo)
}

// Branches returns each branch's commit.
func (s *Server) Branches(name string) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	repo, err := s.repository(name)
	if err != nil {
		return nil
	}
	return maps.Clone(repo.branches)
}

func (s *Server) repository(name string) (*repository, error) {
	if repo := s.repositories[strings.ToLower(name)]; repo != nil {
		return repo, nil
	}
	return nil, errNotFound
}

func (s *Server) ensureRepository(name string) (*repository, error) {
	if repo, err := s.repository(name); err == nil {
		return repo, nil
	}
	if !repositoryName.MatchString(name) {
		return nil, fmt.Errorf("repository %q is not of the form owner/name", name)
	}
	repo := &repository{id: s.nextID(), name: name, dir: filepath.Join(s.root, name+".git"), statuses: map[string][]Status{}}
	if _, err := s.run(s.root, "", "init", "--quiet", "--bare", "--template=", "--initial-branch=main", repo.dir); err != nil {
		return nil, err
	}
	s.repositories[strings.ToLower(name)] = repo
	return repo, nil
}

func (s *Server) run(dir, input string, args ...string) (string, error) {
	var problems bytes.Buffer
	cmd := exec.Command(s.git, args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = dir, gitEnvironment, strings.NewReader(input), &problems
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, problems.String())
	}
	return string(out), nil
}

// object runs a command that prints one object id.
func (s *Server) object(repo *repository, input string, args ...string) (string, error) {
	out, err := s.run(repo.dir, input, args...)
	return strings.TrimSpace(out), err
}

// write runs a command that moves branches.
func (s *Server) write(repo *repository, input string, args ...string) error {
	if _, err := s.run(repo.dir, input, args...); err != nil {
		return err
	}
	return s.refresh(repo)
}

// refresh makes open pull requests follow their branches. Deleting a branch closes its pull request.
func (s *Server) refresh(repo *repository) error {
	out, err := s.run(repo.dir, "", "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
	if err != nil {
		return err
	}
	repo.branches = map[string]string{}
	for line := range strings.Lines(out) {
		branch, sha, _ := strings.Cut(strings.TrimSpace(line), " ")
		repo.branches[branch] = sha
	}
	for _, pull := range repo.pulls {
		if pull.State != Open {
			continue
		}
		switch head := repo.branches[pull.Head]; head {
		case "":
			s.setState(pull, Closed)
		case pull.HeadSHA:
		default:
			pull.HeadSHA, pull.BaseSHA = head, repo.branches[pull.Base]
			s.deliver("pull_request", "synchronize", pull, nil)
		}
	}
	return nil
}

func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) {
	match := gitPath.FindStringSubmatch(r.URL.Path)
	pushes := match[2] == "git-receive-pack" || r.URL.Query().Get("service") == "git-receive-pack"
	username, password, sent := r.BasicAuth()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.credentials = append(s.credentials, Credential{Username: username, Password: password})
	repo, err := s.repository(match[1])
	if (sent || pushes || err != nil || repo.private) && !s.accepts(password) {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, "Invalid username or token.", http.StatusUnauthorized)
		return
	}
	if err != nil {
		http.Error(w, "Repository not found.", http.StatusNotFound)
		return
	}
	r.URL.Path = "/" + repo.name + ".git/" + match[2]
	environment := append([]string{"GIT_PROJECT_ROOT=" + s.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=countersign"}, gitEnvironment...)
	(&cgi.Handler{Path: s.git, Args: []string{"http-backend"}, Dir: s.root, Env: environment}).ServeHTTP(w, r)
	if pushes {
		_ = s.refresh(repo) // The push is already answered.
	}
}
