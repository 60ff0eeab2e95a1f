package tutorial

import (
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/creack/pty"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

var (
	placeholder = regexp.MustCompile("(?m)^\\| `([^`]+)` \\|")
	fenced      = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
)

// page is the tutorial, with a reader's own values in it. Each block is handed out once.
type page struct {
	sections map[string]string
	// steps are the numbered headings.
	steps []string
	// unused counts the blocks that no test has taken.
	unused int
}

// readPage fails unless the values are for exactly what the tutorial's first table says to replace.
func readPage(values map[string]string) *page {
	GinkgoHelper()
	text := string(must(os.ReadFile("../../docs/tutorial.md")))
	intro, rest, _ := strings.Cut(text, "\n## ")
	var named, pairs []string
	for _, row := range placeholder.FindAllStringSubmatch(intro, -1) {
		named, pairs = append(named, row[1]), append(pairs, row[1], values[row[1]])
	}
	Expect(named).To(ConsistOf(slices.Collect(maps.Keys(values))))
	p := &page{sections: map[string]string{}, unused: len(fenced.FindAllString(text, -1))}
	for section := range strings.SplitSeq(rest, "\n## ") {
		heading, body, _ := strings.Cut(section, "\n")
		p.sections[heading] = strings.NewReplacer(pairs...).Replace(body)
		if heading[0] >= '0' && heading[0] <= '9' {
			p.steps = append(p.steps, heading)
		}
	}
	return p
}

// block takes a section's next block in a language.
func (p *page) block(heading, language string) string {
	GinkgoHelper()
	for _, match := range fenced.FindAllStringSubmatch(p.sections[heading], -1) {
		if match[1] == language {
			p.sections[heading] = strings.Replace(p.sections[heading], match[0], "", 1)
			p.unused--
			return strings.TrimSuffix(match[2], "\n")
		}
	}
	Fail("the section " + heading + " has no further block of " + language)
	return ""
}

// quoted matches text that holds an excerpt, in which a line of three dots stands for what is left out.
func quoted(excerpt string) OmegaMatcher {
	return MatchRegexp("(?s)" + strings.ReplaceAll(regexp.QuoteMeta(excerpt), `\.\.\.`+"\n", ".*"))
}

// shell is the reader's terminal.
type shell struct {
	dir string
	env []string
}

// try runs commands to their end, and returns what the screen showed. The replies are prompts and typed lines, in turn.
func (s shell) try(commands string, replies ...string) (string, error) {
	GinkgoHelper()
	cmd := exec.Command("sh", "-ec", commands)
	cmd.Dir, cmd.Env = s.dir, s.env
	terminal := must(pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200}))
	defer terminal.Close()
	screen, closed := gbytes.NewBuffer(), make(chan struct{})
	defer func() {
		if cmd.ProcessState == nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		}
	}()
	go func() {
		_, _ = io.Copy(io.MultiWriter(screen, GinkgoWriter), terminal)
		close(closed)
	}()
	for pair := range slices.Chunk(replies, 2) {
		Eventually(screen).Should(gbytes.Say(regexp.QuoteMeta(pair[0])))
		must(io.WriteString(terminal, pair[1]+"\r"))
	}
	Eventually(closed).Should(BeClosed(), commands)
	return strings.ReplaceAll(string(screen.Contents()), "\r\n", "\n"), cmd.Wait()
}

func (s shell) run(commands string, replies ...string) string {
	GinkgoHelper()
	screen, err := s.try(commands, replies...)
	Expect(err).NotTo(HaveOccurred(), "%s\n%s", commands, screen)
	return screen
}
