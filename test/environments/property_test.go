package environments

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/test/judge"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/tools"
)

var (
	seed    = flag.Uint64("seed", 1, "chooses the repositories and the changes")
	cases   = flag.Int("cases", 15, "repositories to generate, each with one change")
	program = flag.String("countersign", "", "the absolute path of the program to test; by default it is built")
)

func TestMain(m *testing.M) {
	judge.MeterIfAsked()
	if err := tools.AddToPath(); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

var shapes = []struct {
	name     string
	generate func(*repository)
}{
	{"app-of-apps", appOfApps},
	{"shared-chart", sharedChart},
	{"overlays", overlays},
	{"flux-releases", fluxReleases},
	{"flux-variables", fluxVariables},
}

// With -artifacts, each case's repository, owner, patch and edit are kept.
func TestSlowAnEditChangesItsTargetAlone(t *testing.T) {
	countersign := *program
	if countersign == "" {
		var err error
		if countersign, err = sandbox.Build(t.Context(), t.TempDir(), false); err != nil {
			t.Fatal(err)
		}
	}
	tallies := make([]judge.Tally, *cases)
	t.Run("case", func(t *testing.T) {
		for i := range tallies {
			shape := shapes[i%len(shapes)]
			t.Run(fmt.Sprint(i, "-", shape.name), func(t *testing.T) {
				t.Parallel()
				r := newRepository(rand.New(rand.NewPCG(*seed, uint64(i))))
				shape.generate(r)
				tallies[i] = try(t, countersign, r)
			})
		}
	})
	var all judge.Tally
	for _, one := range tallies {
		all.Add(one)
	}
	var summary strings.Builder
	all.PrintCases(&summary)
	all.Print(&summary, fmt.Sprint("seed ", *seed))
	t.Log(summary.String())
	// Nearly every generated owner has a place of its own, so caution alone does not pass.
	if proven, refused := len(all.With(judge.Exact))+len(all.With(judge.WithConsequences)), len(all.With(judge.Refused)); proven < 2*refused {
		t.Errorf("%d changes are proven and %d refused; at least two in three should be proven", proven, refused)
	}
}

// try has the judge render the generator's own environments, all of them, so that nothing rests on its search for them.
func try(t *testing.T, countersign string, r *repository) judge.Tally {
	dir := t.ArtifactDir()
	clone := filepath.Join(dir, "deploy")
	if err := os.CopyFS(clone, r.files); err != nil {
		t.Fatal(err)
	}
	tally, err := judge.Measure(judge.Options{
		Program: countersign, Out: filepath.Join(dir, "out"), Changes: 1, Seed: r.Uint64(), Roots: r.roots, Thorough: true,
	}, clone)
	if err != nil {
		t.Fatal(err)
	}
	if err := tally.Complete(); err != nil {
		t.Fatalf("the generated repository (%s) is broken: %v", r.traits, err)
	}
	for _, bad := range slices.Concat(tally.With(judge.Wrong), tally.With(judge.Unverified), tally.With(judge.Failed)) {
		diff, _ := os.ReadFile(filepath.Join(bad.Folder, "edit.diff"))
		t.Errorf("%s, with seed %d in a repository with %s\n%s of %s in %s\n%s%s\n%s", bad.Verdict, *seed, strings.Join(r.traits, ", "),
			bad.What, bad.Target, bad.Owner, bad.Said, strings.Join(slices.Concat(bad.Faults, bad.Doubts), "\n"), diff)
	}
	return tally
}
