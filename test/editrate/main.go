// Editrate measures how many single-field workload changes `countersign plan` proves in a folder of clones,
// and has the kustomize and helm programs judge each edit. It shares no code with the planner.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

var (
	program = flag.String("countersign", "bin/countersign", "the program to measure")
	hosts   = flag.String("chart-host", "", "comma-separated hosts that charts may be downloaded from")
	sample  = flag.Int("changes", 30, "changes to try in each repository")
	seed    = flag.Uint64("seed", 1, "chooses the changes")
	out     = flag.String("out", "bin/editrate", "folder for each change's owner, patch and outcome")
)

func main() {
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: editrate [flags] FOLDER_OF_CLONES")
	}
	clones, err := os.ReadDir(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	total := map[verdict]int{}
	for _, clone := range clones {
		if !clone.IsDir() {
			continue
		}
		if err := measure(filepath.Join(flag.Arg(0), clone.Name()), total); err != nil {
			log.Fatalf("%s: %v", clone.Name(), err)
		}
	}
	tried := total[proven] + total[refused] + total[failed] + total[wrong]
	fmt.Printf("all: %v; %.1f%% of %d proven\n", total, 100*float64(total[proven])/float64(max(tried, 1)), tried)
	if total[wrong] > 0 {
		os.Exit(1)
	}
}

// measure works on two copies: countersign edits one, and the programs, which leave files behind, render the other.
func measure(clone string, total map[verdict]int) error {
	scratch, err := os.MkdirTemp("", "editrate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	t := &trial{clone: clone, edited: filepath.Join(scratch, "edited"), repo: &repository{dir: filepath.Join(scratch, "judged"), scratch: scratch, name: filepath.Base(clone)}}
	if err := errors.Join(os.CopyFS(t.edited, os.DirFS(clone)), os.CopyFS(t.repo.dir, os.DirFS(clone))); err != nil {
		return err
	}
	t.repo.survey()
	t.before = t.repo.apply(nil)
	changes, owners := t.choose()
	counts := map[verdict]int{}
	for i, c := range changes {
		dir := filepath.Join(*out, t.repo.name, fmt.Sprint(i))
		result, err := t.try(c, dir)
		if err != nil {
			return err
		}
		text, _ := json.Marshal(result)
		if err := os.WriteFile(filepath.Join(dir, "outcome.json"), append(text, '\n'), 0o644); err != nil {
			return err
		}
		counts[result.Verdict]++
		total[result.Verdict]++
	}
	fmt.Printf("%s: %v; owners looked at: %v\n", t.repo.name, counts, owners)
	return nil
}

// choose takes a random change of each owner in a random order, and goes round until it has enough.
// It also counts the owners that it looked at, by why they could not be rendered.
func (t *trial) choose() (chosen []change, owners map[string]int) {
	random, ids := rand.New(rand.NewPCG(*seed, 0)), slices.Sorted(maps.Keys(t.before))
	random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	var queue [][]change
	owners = map[string]int{}
	for _, id := range ids {
		o := t.before[id]
		if len(queue) == *sample {
			break
		}
		if t.spare(o) {
			continue
		} else if !o.done {
			o.rendering = t.repo.render(o)
		}
		why := "rendered"
		if o.err != nil {
			if why, _, _ = strings.Cut(o.err.Error(), ":"); strings.Contains(o.err.Error(), "helm pull") {
				why = "chart not available"
			}
			log.Printf("%s: %.300s", id, o.err)
		}
		owners[why]++
		if changes := changesTo(o); changes != nil {
			random.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
			queue = append(queue, changes)
		}
	}
	for ; len(queue) > 0 && len(chosen) < *sample; queue = queue[1:] {
		if chosen = append(chosen, queue[0][0]); len(queue[0]) > 1 {
			queue = append(queue, queue[0][1:])
		}
	}
	return chosen, owners
}

// spare reports whether an owner that nothing applies is identical to one that something does. A cluster that
// holds it has it from there, so that is where an edit belongs.
func (t *trial) spare(o *owner) bool {
	return o.parent == nil && slices.ContainsFunc(slices.Collect(maps.Values(t.before)), func(other *owner) bool {
		return other.parent != nil && reflect.DeepEqual(other.object, o.object)
	})
}
