package setup

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/ui/cli"
)

func TestFilesAreReplacedOnlyWhenThatIsAskedFor(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	for _, name := range []string{"policy.yaml", "notes.txt"} {
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600)).To(Succeed())
	}
	r := run(t, dir, arguments(t, least)...)
	g.Expect(r.code).To(Equal(cli.ExitUsage))
	g.Expect(r.problems).To(ContainSubstring("already holds policy.yaml: name another folder"))
	g.Expect(r.files).To(Equal(map[string]string{"policy.yaml": "mine", "notes.txt": "mine"}))

	want := succeed(t, least).files
	want["notes.txt"] = "mine"
	g.Expect(run(t, dir, append(arguments(t, least), "--force")...).files).To(Equal(want))
}

func TestAFailureAtTheLastFileLeavesAllAsItWas(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(os.WriteFile(filepath.Join(dir, "values.yaml"), []byte("mine"), 0o600)).To(Succeed())
	g.Expect(os.MkdirAll(filepath.Join(dir, "credentials", "oidc-client-secret"), 0o700)).To(Succeed())
	before := contents(dir)
	r := run(t, dir, append(arguments(t, least), "--force")...)
	g.Expect(r.code).To(Equal(cli.ExitError))
	g.Expect(r.problems).To(MatchRegexp("nothing was written: .*oidc-client-secret is a folder"))
	g.Expect(r.files).To(Equal(before))

	empty := t.TempDir()
	g.Expect(write(filepath.Join(empty, "a", "b"), []file{{name: "x", mode: 0o600}, {name: "x", mode: 0o600}}, false)).To(MatchError(ContainSubstring("x exists")))
	g.Expect(contents(empty)).To(BeEmpty())
}
