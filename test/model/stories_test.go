package model

import "testing"

// fixed is a story whose end is written down, so that it checks the model too.
type fixed struct {
	name  string
	story story
	// want holds values at the end, and stages the patches' stages then.
	want   string
	stages []stage
}

func edit(do verb, text string) step { return step{do: do, change: change{sets: sets(text)}} }

func approved(patch, text string) step {
	return step{do: approve, patch: patch, change: change{sets: sets(text)}}
}

func (s step) with(edit func(*change)) step {
	edit(&s.change)
	return s
}

func (s step) repaired(times int) step   { return s.with(func(c *change) { c.repairs = times }) }
func (s step) spelling(list string) step { return s.with(func(c *change) { c.whole = list }) }
func (s step) forADay() step             { return s.with(func(c *change) { c.days = 1 }) }
func (s step) byGlass() step             { return s.with(func(c *change) { c.glass = true }) }

var fixedStories = []fixed{{
	name: "memory and CPU of one container are separate claims",
	story: story{
		approved("p1", "containers/app/memory=3Gi").repaired(unlimited), approved("p2", "containers/app/cpu=200m"), edit(drift, "containers/app/memory=1Gi"),
	},
	want: "containers/app/memory=3Gi containers/app/cpu=200m", stages: []stage{inForce, inForce},
}, {
	name: "an undo follows its item when the list is reversed",
	story: story{
		edit(drift, "spread/host:DoNotSchedule/maxSkew=3"), approved("p1", "spread/zone:DoNotSchedule/maxSkew=3").forADay(), edit(reorder, "spread/"), {do: expire},
	},
	want: "spread/zone:DoNotSchedule/maxSkew=1 spread/host:DoNotSchedule/maxSkew=3", stages: []stage{undone},
}, {
	name: "breaking glass on a list ends though a newer patch changed one item",
	story: story{
		approved("p1", "containers/app/privileged=true containers/debug=present").forADay().spelling("containers").byGlass(),
		approved("p2", "containers/debug/image=web:2"), {do: expire},
	},
	want: "containers/app/privileged= containers/debug=", stages: []stage{undone, inForce},
}, {
	name: "two newer patches each keep their leaf of a temporary one",
	story: story{
		approved("p1", "replicas=2 minReadySeconds=2 revisionHistoryLimit=2").forADay(), approved("p2", "replicas=2"), approved("p3", "minReadySeconds=2"), {do: expire},
	},
	want: "replicas=2 minReadySeconds=2 revisionHistoryLimit=1", stages: []stage{undone, inForce, inForce},
}, {
	name: "a refused undo is still owed after a take-over",
	story: story{
		approved("p1", "minReadySeconds=2 replicas=2"), {do: refuse}, {do: undo, patch: "p1"}, approved("p2", "minReadySeconds=3"), {do: allow},
	},
	want: "minReadySeconds=3 replicas=1", stages: []stage{undone, inForce},
}, {
	name: "a lost leaf is not taken back when its new holder is deleted",
	story: story{
		approved("p1", "replicas=2 minReadySeconds=2").forADay().repaired(unlimited), approved("p2", "replicas=3"), {do: dropPatch, patch: "p2"}, {do: expire},
	},
	want: "replicas=3 minReadySeconds=1", stages: []stage{undone, deleted},
}, {
	name: "a reapply leaves the old value on record",
	story: story{
		approved("p1", "replicas=2").repaired(1), edit(drift, "replicas=4"), edit(drift, "replicas=4"), {do: reapply, patch: "p1"}, {do: undo, patch: "p1"},
	},
	want: "replicas=1", stages: []stage{undone},
}, {
	name: "a selector whose leaf was taken over need not match",
	story: story{
		approved("p1", "containers/app/cpu=200m containers/proxy/cpu=200m").repaired(unlimited), approved("p2", "containers/proxy/cpu=300m"),
		edit(remove, "containers/proxy"), edit(drift, "containers/app/cpu=100m"),
	},
	want: "containers/app/cpu=200m", stages: []stage{inForce, inForce},
}, {
	name: "a selector of all items cedes one that appeared, and goes on claiming others",
	story: story{
		approved("p1", "containers/*/cpu=200m"), edit(insert, "containers/logs"), approved("p2", "containers/logs/cpu=300m"),
		edit(insert, "containers/cache"), {do: reapply, patch: "p1"},
	},
	want: "containers/logs/cpu=300m containers/cache/cpu=200m", stages: []stage{inForce, inForce},
}, {
	name: "a replaced list is repaired around an arg that two patches have rewritten",
	story: story{
		approved("p1", "args/trace=present").spelling("args").repaired(unlimited), approved("p2", "args/level/value=b"), approved("p3", "args/level/value=c"),
		edit(remove, "args/trace"),
	},
	want: "args/level/value=c args/trace/value=a", stages: []stage{inForce, superseded, inForce},
}, {
	name:  "a leaf is taken over by a patch that also rewrites the text of its item",
	story: story{approved("p1", "tolerations/gpu/seconds=3").repaired(unlimited), approved("p2", "tolerations/gpu/seconds=4 tolerations/gpu/value=c")},
	want:  "tolerations/gpu/seconds=4", stages: []stage{superseded, inForce},
}, {
	name: "a patch that keeps an unkeyed item's text as it is does not name the item by it",
	story: story{
		approved("p1", "tolerations/spot/value=d").spelling("tolerations"), approved("p2", "tolerations/spot/value=a"), approved("p3", "tolerations/spot/value=a"),
	},
	want: "tolerations/spot/value=a", stages: []stage{inForce, superseded, inForce},
}}

func TestTheModelEndsFixedStoriesAsWritten(t *testing.T) {
	for _, f := range fixedStories {
		states, err := f.story.foresee()
		if err != nil {
			t.Errorf("%s: %v", f.name, err)
			continue
		}
		end := states[len(f.story)]
		for _, s := range sets(f.want) {
			if got := end.text(s.leaf); got != s.text {
				t.Errorf("%s: %s is %q, not %q", f.name, s.leaf, got, s.text)
			}
		}
		for i, p := range end.patches {
			if p.stage != f.stages[i] {
				t.Errorf("%s: %s is %s, not %s", f.name, p.name, p.stage, f.stages[i])
			}
		}
	}
}
