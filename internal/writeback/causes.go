package writeback

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

// causes knows which of a request's changes first brought each consequence. Later ones may alter its values.
type causes map[v1.Consequence]int

func withoutValues(c v1.Consequence) v1.Consequence {
	c.Before, c.After = "", ""
	return c
}

func (known causes) note(consequences []v1.Consequence, change int) {
	for _, c := range consequences {
		if _, seen := known[withoutValues(c)]; !seen {
			known[withoutValues(c)] = change
		}
	}
}

func (known causes) of(consequences []v1.Consequence) (changes []int) {
	for _, c := range consequences {
		changes = append(changes, known[withoutValues(c)])
	}
	return changes
}

// refresh brings the target of each change but the last up to date: a later edit may have changed it too, and its hashed name with it.
func (p *planner) refresh(targets []*unstructured.Unstructured) {
	for i, change := range p.request.Changes[:len(targets)-1] {
		if found := find(p.output, p.presentName(change.target())); len(found) == 1 {
			targets[i].Object = p.output.Objects[found[0]].Value
		}
	}
}
