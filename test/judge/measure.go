// Package judge runs `countersign plan` on everyday changes to a GitOps repository, and has the helm and kustomize programs
// judge each edit in every environment. It shares no code with the planner.
package judge

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Options say what is measured, and how.
type Options struct {
	// Program is the absolute path of countersign.
	Program string
	// Out gets a folder for each repository. Cache, if set, keeps Kustomize's builds between runs.
	Out, Cache string
	// Hosts are all that may be reached. ChartRepos are other Git repositories, each as URL=DIR.
	Hosts, ChartRepos, PlanFlags []string
	Changes                      int
	Seed                         uint64
	// Owners, if set, limits the sample to the owners whose chain it matches.
	Owners *regexp.Regexp
	// Thorough renders every owner after each edit, and not only those that can read an edited file.
	Thorough bool
	// Roots are the environments, for a caller who knows them. Without any, they are found in the repository.
	Roots []Root
	// Progress, if set, is told of each case as it ends.
	Progress func(Outcome)
}

// Measure tries changes on one clone, and leaves it as it is. The program that calls it must start with MeterIfAsked.
func Measure(o Options, clone string) (result Tally, err error) {
	p, err := newPrograms(o)
	if err != nil {
		return result, err
	}
	defer p.close()
	if clone, err = filepath.Abs(clone); err != nil {
		return result, err
	}
	out, err := filepath.Abs(filepath.Join(p.Out, filepath.Base(clone)))
	if err != nil {
		return result, err
	}
	if within(clone, out) || within(out, clone) {
		return result, errors.New("-out must lie apart from the clone")
	}
	t, err := newTrial(p, clone, filepath.Join(p.scratch, "copies"))
	if err != nil {
		return result, err
	}
	var listing strings.Builder
	for _, env := range t.environments {
		result.environments, result.owners = result.environments+1, result.owners+len(env.owners)-1
		for _, each := range env.owners {
			fmt.Fprintln(&listing, each.id)
		}
	}
	changes, drawn := t.before.sample(t.environments)
	result.drawn = drawn
	cases := filepath.Join(out, "cases")
	if err := errors.Join(os.RemoveAll(cases), os.MkdirAll(cases, 0o755), keep(out, "owners.txt", []byte(listing.String())), keepJSON(out, "sampled.json", drawn)); err != nil {
		return result, err
	}
	for i, c := range changes {
		one, err := t.try(c, filepath.Join(cases, fmt.Sprintf("%02d", i)))
		if err != nil {
			return result, err
		}
		if o.Progress != nil {
			o.Progress(one)
		}
		result.outcomes = append(result.outcomes, one)
	}
	return result, nil
}
