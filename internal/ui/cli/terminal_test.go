package cli_test

import (
	"bufio"
	"path/filepath"
	"testing"

	"github.com/creack/pty"
	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/ui/cli"
)

func TestColourIsForTerminalsThatWantIt(t *testing.T) {
	g := NewWithT(t)
	screen, terminal, err := pty.Open()
	g.Expect(err).NotTo(HaveOccurred())
	defer screen.Close()
	defer terminal.Close()
	t.Setenv("TERM", "xterm")
	lines := bufio.NewReader(screen)
	for noColour, want := range map[string]string{"": "\x1b[31mno\x1b[0m\r\n", "1": "no\r\n"} {
		t.Setenv("NO_COLOR", noColour)
		text := cli.NewText(terminal)
		text.Printf(cli.Red, "no")
		g.Expect(text.Flush()).To(Succeed())
		g.Expect(lines.ReadString('\n')).To(Equal(want))
	}
}

func TestNoKubeconfigIsSaidSo(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	_, err := cli.AddClusterFlags(&cobra.Command{}).Config()
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("no cluster is configured")))
}
