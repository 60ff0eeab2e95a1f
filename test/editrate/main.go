// Editrate measures how many everyday changes `countersign plan` proves in clones of GitOps repositories, and has the kustomize
// and helm programs judge each edit in every environment. It shares no code with the planner.
//
//	editrate [flags] CLONE... [-- FLAGS OF PLAN]
//
// It exits 1 if an edit is wrong.
package main

import (
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/test/judge"
)

func main() {
	judge.MeterIfAsked()
	log.SetFlags(0)
	o, clones, err := parseFlags()
	if err != nil {
		log.Fatal(err)
	}
	o.Progress = func(c judge.Outcome) { log.Printf("%s: %s (%s of %s)", c.Folder, c.Verdict, c.What, c.Target) }
	var total judge.Tally
	for _, clone := range clones {
		one, err := judge.Measure(o, clone)
		if err != nil {
			log.Fatalf("%s: %v", clone, err)
		}
		one.Print(os.Stdout, filepath.Base(clone))
		total.Add(one)
	}
	total.PrintCases(os.Stdout)
	total.Print(os.Stdout, "all")
	if len(total.With(judge.Wrong)) > 0 {
		os.Exit(1)
	}
}

func parseFlags() (o judge.Options, clones []string, err error) {
	cache, _ := os.UserCacheDir()
	flag.StringVar(&o.Program, "countersign", "bin/countersign", "the program to measure")
	flag.StringVar(&o.Out, "out", "bin/editrate", "folder for each repository's owners and cases; runs at the same time on one clone need one each")
	flag.StringVar(&o.Cache, "cache", filepath.Join(cache, "countersign", "editrate"), "folder that keeps Kustomize's builds between runs, by their inputs; empty for none")
	flag.IntVar(&o.Changes, "changes", 20, "changes to try in each repository")
	flag.Uint64Var(&o.Seed, "seed", 1, "chooses the changes")
	flag.BoolVar(&o.Thorough, "thorough", false, "render every owner after each edit, not only those that can read an edited file")
	flag.Func("owners", "sample only owners whose line in owners.txt matches this `regexp`", func(value string) (err error) {
		o.Owners, err = regexp.Compile(value)
		return err
	})
	flag.Func("chart-host", "comma-separated `hosts` of charts and remote bases; all others are refused", func(value string) error {
		o.Hosts = append(o.Hosts, strings.FieldsFunc(value, func(r rune) bool { return r == ',' })...)
		return nil
	})
	flag.Func("chart-repo", "`URL=DIR`: a checkout of another Git repository that holds charts; may be repeated", func(value string) error {
		url, dir, ok := strings.Cut(value, "=")
		if !ok {
			return errors.New("want URL=DIR")
		}
		dir, err := filepath.Abs(dir)
		o.ChartRepos = append(o.ChartRepos, url+"="+dir)
		return err
	})
	flag.Parse()
	clones = flag.Args()
	if i := slices.Index(clones, "--"); i >= 0 {
		clones, o.PlanFlags = clones[:i], clones[i+1:]
	}
	if len(clones) == 0 {
		return o, nil, errors.New("usage: editrate [flags] CLONE... [-- FLAGS OF PLAN]")
	}
	if o.Program, err = exec.LookPath(o.Program); err != nil {
		return o, nil, err
	}
	o.Program, err = filepath.Abs(o.Program)
	return o, clones, err
}
