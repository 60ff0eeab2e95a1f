package judge

import (
	"math/rand/v2"
	"slices"
	"strings"
)

const gaveChanges = "gave changes"

// sampled is an owner that was drawn, and what came of it.
type sampled struct {
	Owner, Cause string
	Detail       string `json:",omitempty"`
}

// sample draws owners at random until enough have given changes, takes one from each, and goes round until it has enough.
func (s *snapshot) sample(environments []*environment) (chosen []change, drawn []sampled) {
	var owners []*owner
	for _, env := range environments {
		for _, o := range env.owners[1:] {
			if o.kind() != "ApplicationSet" && !strings.Contains(o.destination(), witnessCluster) && (s.Owners == nil || s.Owners.MatchString(o.id)) {
				owners = append(owners, o)
			}
		}
	}
	random := rand.New(rand.NewPCG(s.Seed, 0))
	random.Shuffle(len(owners), func(i, j int) { owners[i], owners[j] = owners[j], owners[i] })
	var queue [][]change
	usesFlux := slices.ContainsFunc(owners, func(o *owner) bool { return o.kind() == "Kustomization" })
	for _, o := range owners {
		if len(queue) == s.Changes {
			break
		}
		if usesFlux && o.kind() == "HelmRelease" && o.parent.parent == nil {
			// It lacks the patches and variables that a cluster would give it.
			drawn = append(drawn, sampled{Owner: o.id, Cause: "HelmRelease that nothing applies"})
			continue
		}
		changes, result := s.draw(o, random)
		drawn = append(drawn, result)
		if changes != nil {
			random.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
			queue = append(queue, changes)
		}
	}
	for ; len(queue) > 0 && len(chosen) < s.Changes; queue = queue[1:] {
		chosen = append(chosen, queue[0][0])
		if len(queue[0]) > 1 {
			queue = append(queue, queue[0][1:])
		}
	}
	return chosen, drawn
}

func (s *snapshot) draw(o *owner, random *rand.Rand) ([]change, sampled) {
	if name := text(o.object, "metadata.name"); strings.ContainsAny(name, "{<") {
		return nil, sampled{Owner: o.id, Cause: "made from parameters that Git lacks"}
	}
	r := s.render(o)
	switch {
	case r.err != nil:
		return nil, sampled{o.id, causeOf(r.err), r.err.Error()}
	case s.readsMirror(o):
		return nil, sampled{o.id, errElsewhere.Error(), "its path exists here, but its URL is another"}
	}
	changes := changesTo(o, r.objects, random)
	if changes == nil {
		return nil, sampled{Owner: o.id, Cause: "no workload"}
	}
	return changes, sampled{Owner: o.id, Cause: gaveChanges}
}

func (s *snapshot) readsMirror(o *owner) bool {
	if o.kind() == "Kustomization" {
		source := o.find(members(o.object, "spec.sourceRef"))
		return text(source, "kind") == "GitRepository" && !s.isHome(text(source, "spec.url"))
	}
	return slices.ContainsFunc(sourcesOf(o.object), func(source object) bool {
		_, err := s.argoFolder(source)
		return err == nil && !s.isHome(text(source, "repoURL"))
	})
}
