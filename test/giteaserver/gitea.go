// Package giteaserver runs the real Gitea on loopback.
package giteaserver

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"code.gitea.io/sdk/gitea"
	"k8s.io/apimachinery/pkg/util/wait"
)

// User is the server's only account, and owns its repositories.
const User = "example"

const patience = 3 * time.Minute

var (
	//go:embed assets.sh
	assetsScript string
	//go:embed app.ini
	settings string
)

// Server is a running Gitea.
type Server struct {
	URL string
	// Token has the scopes that the manual asks for, and no more.
	Token string
	// Person can do all that User can.
	Person *gitea.Client

	program, dir string
	process      *exec.Cmd
}

// Start runs the server with its data in a folder, and returns once it answers. more is added to its settings.
func Start(ctx context.Context, dir, more string) (*Server, error) {
	fetch := exec.CommandContext(ctx, "sh", "-c", assetsScript)
	fetch.Stderr = os.Stderr
	program, err := fetch.Output()
	if err != nil {
		return nil, fmt.Errorf("getting Gitea: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	s := &Server{URL: "http://" + listener.Addr().String(), program: strings.TrimSpace(string(program)), dir: dir}
	config := strings.ReplaceAll(settings, "$PORT", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)) + more
	if err := os.WriteFile(filepath.Join(dir, "app.ini"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "gitea.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s.process = s.command("web")
	// In a group of its own, it is stopped with the Git commands and hooks that it has started.
	s.process.Stdout, s.process.Stderr, s.process.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(listener.Close(), s.process.Start()); err != nil {
		return nil, err
	}
	if err := s.signUp(ctx); err != nil {
		s.Stop()
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("starting Gitea: %w; it printed:\n%s", err, output[max(0, len(output)-2000):])
	}
	return s, nil
}

func (s *Server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.program, append([]string{"--work-path", s.dir, "--config", filepath.Join(s.dir, "app.ini")}, args...)...)
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir, "TMPDIR=" + s.dir, "PATH=" + os.Getenv("PATH")}
	return cmd
}

// signUp waits for the server, and makes the account and its token.
func (s *Server) signUp(ctx context.Context) (err error) {
	password := rand.Text()
	if s.Person, err = gitea.NewClient(s.URL, gitea.SetGiteaVersion(""), gitea.SetBasicAuth(User, password)); err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		_, response, _ := s.Person.ServerVersion()
		return response != nil, nil
	})
	if err != nil {
		return err
	}
	create := s.command("admin", "user", "create", "--username", User, "--password", password, "--email", User+"@example.com", "--must-change-password=false")
	if output, err := create.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	token, _, err := s.Person.CreateAccessToken(gitea.CreateAccessTokenOption{Name: "countersign", Scopes: []gitea.AccessTokenScope{"write:repository", "write:issue"}})
	if err != nil {
		return err
	}
	s.Token = token.Token
	return nil
}

// Login returns the server's address with the token in it, as Git and --git-credentials-file take it.
func (s *Server) Login() string { return strings.Replace(s.URL, "://", "://"+User+":"+s.Token+"@", 1) }

// Merge merges a pull request as soon as Gitea has checked it, and returns the base's new commit.
func (s *Server) Merge(ctx context.Context, repository string, number int, style gitea.MergeStyle) (string, error) {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		merged, _, err := s.Person.MergePullRequest(User, repository, int64(number), gitea.MergePullRequestOption{Style: style})
		return merged, err
	})
	if err != nil {
		return "", fmt.Errorf("merging pull request %d of %s: %w", number, repository, err)
	}
	pull, _, err := s.Person.GetPullRequest(User, repository, int64(number))
	if err != nil {
		return "", err
	}
	base, _, err := s.Person.GetRepoBranch(User, repository, pull.Base.Name)
	if err != nil {
		return "", err
	}
	return base.Commit.ID, nil
}

// Stop ends the server. Its data is of no further use, so it is spared a slow orderly end.
func (s *Server) Stop() {
	_ = syscall.Kill(-s.process.Process.Pid, syscall.SIGKILL)
	_ = s.process.Wait()
}
