package writeback

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// byImage guesses that a key is an image's tag, with its repository, registry, digest and variant beside it.
func (s *search) byImage(k key, current, wanted string) {
	last := squash(k.name())
	if !strings.HasSuffix(last, "tag") && !strings.HasSuffix(last, "version") || wanted == "" {
		return
	}
	from, to := render.SplitImage(current), render.SplitImage(wanted)
	renaming, ours := s.renaming(slices.Clip(k.path[:len(k.path)-1]), from, to)
	score := 6
	if ours {
		score += 6
	}
	was, version := strings.TrimPrefix(current, from.Name+":"), strings.TrimPrefix(wanted, to.Name+":")
	if version == was {
		s.add(k, score, renaming...)
		return
	}
	digest, suffix := s.trimmings(k.path, from, to)
	if digest == nil {
		s.add(k, score, append([]yamledit.Change{{Path: k.path, Value: version}}, renaming...)...)
	}
	if k.value == was && digest == nil {
		return
	}
	// The chart makes more of the tag than the key holds.
	for _, tag := range bareTags(from.NewTag, to.NewTag) {
		changes := []yamledit.Change{{Path: k.path, Value: tag}}
		if tag == from.NewTag {
			changes = nil
		}
		s.add(k, score, slices.Concat(changes, digest, renaming)...)
		s.add(k, score, slices.Concat(changes, digest, suffix, renaming)...)
	}
	s.add(k, score-1, append([]yamledit.Change{{Path: k.path, Value: version}}, renaming...)...)
	for _, c := range digest { // Some charts spell out the algorithm.
		if _, bare, found := strings.Cut(render.Text(c.Value), ":"); found {
			s.add(k, score, append([]yamledit.Change{{Path: k.path, Value: to.NewTag}, {Path: c.Path, Value: bare}}, renaming...)...)
		}
	}
}

// renaming returns the changes of the repository and registry in a map, and whether that map names the image at all.
func (s *search) renaming(parent []string, from, to types.Image) (changes []yamledit.Change, ours bool) {
	for _, name := range []string{"repository", "repo", "name", "image"} {
		repository := render.Text(s.values, append(parent, name)...)
		registry, ours := strings.CutSuffix(from.Name, repository)
		if repository == "" || !ours {
			continue
		}
		renamed, sameRegistry := strings.CutPrefix(to.Name, registry)
		if host, rest, _ := strings.Cut(to.Name, "/"); !sameRegistry {
			changes, renamed = append(changes, yamledit.Change{Path: append(parent, "registry"), Value: host}), rest
		}
		if renamed != repository {
			changes = append(changes, yamledit.Change{Path: append(parent, name), Value: renamed})
		}
		return changes, true
	}
	return nil, false
}

// bareTags returns the wanted tag without what a chart may put around both it and the current one, and then as it is.
func bareTags(current, wanted string) (tags []string) {
	if i := strings.LastIndex(current, "-"); i > 0 && strings.HasSuffix(wanted, current[i:]) {
		tags = append(tags, strings.TrimSuffix(wanted, current[i:]))
	}
	tags = append(tags, wanted)
	if strings.HasPrefix(current, "v") && strings.HasPrefix(wanted, "v") {
		for _, tag := range tags {
			tags = append(tags, strings.TrimPrefix(tag, "v"))
		}
	}
	return tags
}

// trimmings returns the changes of the keys beside a tag: those of the digest, and those that turn off a suffix that the image loses.
func (s *search) trimmings(tag []string, from, to types.Image) (digest, suffix []yamledit.Change) {
	loses := func(word string) bool {
		return strings.Contains(from.NewTag, "-"+word) && !strings.Contains(to.NewTag, "-"+word)
	}
	for _, k := range s.keys {
		if len(k.path) != len(tag) || !slices.Equal(k.path[:len(tag)-1], tag[:len(tag)-1]) || slices.Equal(k.path, tag) {
			continue
		}
		text, name := render.Text(k.value), squash(k.name())
		switch algorithm, holds := strings.CutSuffix(from.Digest, text); {
		case text != "" && holds:
			digest = append(digest, yamledit.Change{Path: k.path, Value: strings.TrimPrefix(to.Digest, algorithm)})
		case text == "" && from.Digest == "" && to.Digest != "" && (strings.HasSuffix(name, "digest") || strings.Contains(name, "sha")):
			digest = append(digest, yamledit.Change{Path: k.path, Value: to.Digest})
		case text != "" && loses(strings.TrimPrefix(text, "-")):
			suffix = append(suffix, yamledit.Change{Path: k.path, Value: ""})
		case k.value == true && loses(name):
			suffix = append(suffix, yamledit.Change{Path: k.path, Value: false})
		}
	}
	return digest, suffix
}
