package writeback

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// byImage guesses that a key is an image's tag, with its repository, registry, digest and variant beside it.
func (s *guesser) byImage(key []string, current, wanted string) {
	last, parent := squash(key[len(key)-1]), slices.Clip(key[:len(key)-1])
	isVersion := strings.HasSuffix(last, "version") && strings.Contains(squash(strings.Join(key, "")), "image")
	if !strings.HasSuffix(last, "tag") && !isVersion || wanted == "" {
		return
	}
	from, to := render.SplitImage(current), render.SplitImage(wanted)
	renaming, ours := s.renaming(parent, from, to)
	score := 3
	if ours {
		score += 8
	}
	var whole []yamledit.Change
	if version := strings.TrimPrefix(wanted, to.Name+":"); version != strings.TrimPrefix(current, from.Name+":") {
		whole = []yamledit.Change{{Path: key, Value: version}}
	}
	if changes := slices.Concat(whole, renaming); changes != nil {
		s.add(key, score, changes...)
	}
	if whole == nil || render.Text(s.values, key...) == strings.TrimPrefix(current, from.Name+":") {
		return
	}
	// The chart makes more of the tag than the key holds.
	for _, tag := range bareTags(from.NewTag, to.NewTag) {
		for _, others := range s.trimmings(key, from, to) {
			s.add(key, score-1, slices.Concat([]yamledit.Change{{Path: key, Value: tag}}, others, renaming)...)
		}
	}
}

// renaming returns the changes of the repository and registry in a map, and whether that map names the image at all.
func (s *guesser) renaming(parent []string, from, to types.Image) (changes []yamledit.Change, ours bool) {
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

// trimmings returns the ways to set the keys beside a tag: the digest alone, and then with a suffix that the image loses turned off.
func (s *guesser) trimmings(key []string, from, to types.Image) [][]yamledit.Change {
	var digest, suffix []yamledit.Change
	parent := key[:len(key)-1]
	loses := func(word string) bool {
		return strings.Contains(from.NewTag, "-"+word) && !strings.Contains(to.NewTag, "-"+word)
	}
	members := render.Map(s.values, parent...)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		at, text := slices.Concat(parent, []string{name}), render.Text(members[name])
		switch algorithm, holds := strings.CutSuffix(from.Digest, text); {
		case name == key[len(key)-1]:
		case text != "" && holds:
			digest = append(digest, yamledit.Change{Path: at, Value: strings.TrimPrefix(to.Digest, algorithm)})
		case text != "" && loses(strings.TrimPrefix(text, "-")):
			suffix = append(suffix, yamledit.Change{Path: at, Value: ""})
		case members[name] == true && loses(squash(name)):
			suffix = append(suffix, yamledit.Change{Path: at, Value: false})
		}
	}
	return [][]yamledit.Change{digest, slices.Concat(digest, suffix)}
}
