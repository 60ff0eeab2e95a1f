package judge

import "slices"

// rendering is what an owner applies. Its objects are shared, and must be copied to be changed.
type rendering struct {
	objects []object
	// duplicates are the keys that a rendered map holds twice.
	duplicates []string
	err        error
}

func renderingOf(output []byte, err error) rendering {
	found, duplicates := documents(output)
	return rendering{objects: objectsIn(found), duplicates: duplicates, err: err}
}

func (r rendering) with(other rendering) rendering {
	if r.err != nil {
		return r
	} else if other.err != nil {
		return other
	}
	return rendering{objects: slices.Concat(r.objects, other.objects), duplicates: slices.Concat(r.duplicates, other.duplicates)}
}

// remembered renders once for each key, which must stand for all that the render depends on.
func (s *snapshot) remembered(key string, render func() rendering) rendering {
	if known, ok := s.renders[key]; ok {
		return known
	}
	if s.base != nil && !s.fresh {
		if known, ok := s.base.renders[key]; ok {
			return known
		}
	}
	s.renders[key] = render()
	return s.renders[key]
}

func (s *snapshot) render(o *owner) rendering {
	return s.remembered(o.fingerprint, func() rendering { return s.renderAnew(o) })
}

func (s *snapshot) renderAnew(o *owner) rendering {
	switch o.kind() {
	case "ApplicationSet":
		return s.applicationSet(o.object)
	case "Kustomization":
		return s.fluxKustomization(o)
	case "HelmRelease":
		return s.helmRelease(o)
	}
	var all rendering
	for _, source := range sourcesOf(o.object) {
		all = all.with(s.argoSource(o.object, source))
	}
	return all
}
