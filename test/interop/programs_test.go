//go:build interop

package interop

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const loopback = "127.0.0.1"

func supplied() string { return os.Getenv("INTEROP_BIN") }

// missingPrograms says what the chosen specs need and cannot find. From here on, PATH starts with INTEROP_BIN.
func missingPrograms() []string {
	if !filepath.IsAbs(supplied()) {
		return []string{"Run make interop INTEROP_BIN=DIR, where DIR holds argocd, source-controller, kustomize-controller and dex."}
	}
	if err := os.Setenv("PATH", supplied()+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
		return []string{err.Error()}
	}
	own, others := []string{"dex"}, []string{"git"}
	if chosen("flux") {
		own = append(own, "source-controller", "kustomize-controller")
	}
	if chosen("argocd") {
		own, others = append(own, "argocd"), append(others, "git-verify-wrapper.sh", "redis-server", "kustomize", "helm")
	}
	var missing []string
	for _, name := range own {
		if _, err := exec.LookPath(filepath.Join(supplied(), name)); err != nil {
			missing = append(missing, fmt.Sprintf("INTEROP_BIN (%s) has no program %s.", supplied(), name))
		}
	}
	for _, name := range others {
		if _, err := exec.LookPath(name); err != nil {
			missing = append(missing, fmt.Sprintf("Neither INTEROP_BIN nor PATH has the program %s.", name))
		}
	}
	return missing
}

func chosen(tool string) bool {
	return Label(tool).MatchesLabelFilter(GinkgoLabelFilter()) || Label(tool, "keep").MatchesLabelFilter(GinkgoLabelFilter())
}

// program is an upstream program on loopback. It inherits nothing of the user's environment but PATH.
type program struct {
	// name is the name of its log.
	name string
	// port is where it listens once it has started.
	port      string
	args, env []string
}

// start returns once the program listens.
func (p program) start() (stop func()) {
	GinkgoHelper()
	home, err := os.MkdirTemp("", "interop-")
	Expect(err).NotTo(HaveOccurred())
	log, err := os.OpenFile(filepath.Join(logs, p.name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	Expect(err).NotTo(HaveOccurred())
	defer log.Close()
	cmd := exec.Command(p.args[0], p.args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = home, log, log
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}, p.env...)
	Expect(cmd.Start()).To(Succeed())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	stop = func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		select {
		case <-exited:
		case <-time.After(5 * time.Second):
			_ = cmd.Process.Kill()
			<-exited
		}
		_ = os.Chmod(filepath.Join(home, "_argocd-repo"), 0o700) // The repo server makes its folder unreadable.
		_ = os.RemoveAll(home)
	}
	failure := InterceptGomegaFailure(func() { Eventually(p.listening).WithArguments(exited).Should(Succeed()) })
	if failure != nil {
		stop()
		output, _ := os.ReadFile(log.Name())
		Fail(fmt.Sprintf("%s did not start: %v\nIt printed:\n%s", p.name, failure, output[max(0, len(output)-2000):]))
	}
	return stop
}

func (p program) listening(exited chan struct{}) error {
	select {
	case <-exited:
		return StopTrying("it ended")
	default:
	}
	conn, err := net.Dial("tcp", address(p.port))
	if err != nil {
		return err
	}
	return conn.Close()
}

// run keeps the program running until the calling container ends.
func (p program) run() {
	GinkgoHelper()
	DeferCleanup(p.start())
}

func address(port string) string { return net.JoinHostPort(loopback, port) }

func freePort() string {
	GinkgoHelper()
	listener, err := net.Listen("tcp", address("0"))
	Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
