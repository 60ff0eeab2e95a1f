package model

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	firstSeed = flag.Uint64("model.seed", 0, "the first seed to play, in place of the default stories")
	seedCount = flag.Uint64("model.seeds", 1, "how many seeds to play, from -model.seed on")
	shrinking = flag.Bool("model.shrink", true, "leave out of a failing story the steps that it does not need")
)

// pool is how many seeds the default ones are chosen from.
const pool = 300

// cases must each be met by the default run, so that no requirement holds for want of one.
var cases = slices.Concat(
	[]string{
		"approve", "shelve", "undo", "reapply", "delete", "expire", "refuse", "allow", "restart", "drift", "reorder", "insert", "remove", "twin",
		"a kill during approve", "a kill during undo", "a kill during expire", "a kill during drift",
		"a patch keeps some of its leaves", "a patch loses its last leaf", "a patch that was never applied is superseded whole",
		"a patch changes an item that another added", "a take-over from a patch that owes its undo", "a leaf that was lost is free again",
		"a temporary patch ends", "a temporary value is passed over as the old one", "a deletion cancels an undo",
		"repairs run out", "a reapply after the last repair", "a repair by a patch that has lost a leaf",
		"a repair removes an item from a replaced list", "a repair reaches an item that appeared under matchPolicy All",
		"an undo is refused", "an undo leaves a changed leaf", "an undo finds the old value", "an undo removes a key", "an undo brings back a key",
		"an undo inside a replaced list", "an undo puts back an item", "an incomplete undo settles the rest",
		"an undo's item is gone", "an undo's item has a twin", "an undo's item has other text",
	},
	each([]string{"a take-over in ", "a repair in ", "an undo in "}, "a scalar", "a map", "containers", "spread", "ports", "args", "tolerations"),
	each([]string{"an undo follows a moved item of ", "an undo removes an item of "}, "containers", "spread", "ports", "args", "tolerations"),
)

// judged must each have come before the checks.
var judged = []string{"a written field", `a message with "Restored"`, "a message of an undo that wrote nothing"}

func each(beginnings []string, ends ...string) (all []string) {
	for _, beginning := range beginnings {
		for _, end := range ends {
			all = append(all, beginning+end)
		}
	}
	return all
}

func ending(s story) *model {
	// A generated story has an outcome at each step.
	states, _ := s.foresee()
	return states[len(s)]
}

// defaultSeeds returns a few seeds that meet all the cases between them: each time the one that meets the most of those left.
func defaultSeeds() (seeds []uint64) {
	var reached []map[string]int
	for seed := range uint64(pool) {
		reached = append(reached, ending(generate(seed+1)).reached)
	}
	for left := cases; ; {
		best, rest := 0, left
		for i := range reached {
			if unmet := slices.DeleteFunc(slices.Clone(left), func(name string) bool { return reached[i][name] > 0 }); len(unmet) < len(rest) {
				best, rest = i, unmet
			}
		}
		if len(rest) == len(left) {
			return seeds
		}
		seeds, left = append(seeds, uint64(best+1)), rest
	}
}

func TestTheModelEndsEveryTemporaryValue(t *testing.T) {
	for seed := range uint64(pool) {
		s := generate(seed + 1)
		end := ending(s)
		if slices.ContainsFunc(end.patches, func(p *patch) bool { return p.days > 0 && p.stage == inForce }) || len(end.outstaying()) > 0 {
			t.Errorf("seed %d leaves a temporary patch in force, or its value in %v:\n%s", seed+1, end.outstaying(), s)
		}
	}
}

func TestSlowTheProductFollowsTheModel(t *testing.T) {
	w := newWorld(t)
	var mu sync.Mutex
	total := map[string]int{}
	play := func(t *testing.T, name string, s story, seed uint64) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reached, d := w.tell(t.Context(), s, seed)
			if d != nil && *shrinking {
				d = w.shrink(t.Context(), d, seed)
			}
			if d != nil {
				t.Fatalf("%s (-model.seed plays a seed again):\n%s", name, d)
			}
			mu.Lock()
			defer mu.Unlock()
			for name, count := range reached {
				total[name] += count
			}
		})
	}
	var seeds []uint64
	for i := range *seedCount {
		seeds = append(seeds, *firstSeed+i)
	}
	if *firstSeed == 0 {
		seeds = defaultSeeds()
	}
	passed := t.Run("stories", func(t *testing.T) {
		for _, f := range fixedStories {
			if *firstSeed == 0 {
				play(t, f.name, f.story, 0)
			}
		}
		for _, seed := range seeds {
			play(t, fmt.Sprint("seed ", seed), generate(seed), seed)
		}
	})
	for _, name := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%6d %s", total[name], name)
	}
	unmet := slices.DeleteFunc(slices.Concat(cases, judged), func(name string) bool { return total[name] > 0 })
	if whole := *firstSeed == 0 && !strings.Contains(flag.Lookup("test.run").Value.String(), "/"); passed && whole && len(unmet) > 0 {
		t.Errorf("No story met: %s.", strings.Join(unmet, "; "))
	}
}
