package slack

import (
	"cmp"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/view"
)

const (
	// A message has 50 blocks, of which a patch takes two. Past maxDrawn, a few are drawn with room to be read, and the rest counted.
	maxDrawn = 20
	fewDrawn = 4
	restRoom = 1000
)

// pickPatches returns the positions of the patches to draw, those that need a person first, and a summary of the others.
func (site Site) pickPatches(p *view.Proposal) (shown []int, rest *sheet) {
	rest = &sheet{room: restRoom}
	for i := range p.Patches {
		shown = append(shown, i)
	}
	if len(shown) <= maxDrawn {
		return shown, rest
	}
	slices.SortStableFunc(shown, func(a, b int) int { return cmp.Compare(urgency(&p.Patches[b].Patch), urgency(&p.Patches[a].Patch)) })

	type standing struct {
		state   string
		kind    v1alpha1.RemedyType
		remedy  v1alpha1.RemedyState
		url     string
		message string
		reverts bool
	}
	var order []standing
	counts := map[standing]int{}
	for _, i := range shown[fewDrawn:] {
		patch := &p.Patches[i].Patch
		key := standing{state: patch.Headline.Words + " "}
		if latest := patch.GitOps.Latest(); latest != nil {
			key.kind, key.remedy, key.url, key.reverts = latest.Type, latest.State, latest.URL, latest.Reverts != nil
			if view.TakenOut(latest) {
				key.message = latest.Message
			}
		}
		if counts[key]++; counts[key] == 1 {
			order = append(order, key)
		}
	}
	for _, key := range order {
		spans := []span{plain("%d × ", counts[key]), bold(key.state)}
		if key.kind != "" {
			shared := &v1alpha1.Remedy{Type: key.kind, State: key.remedy, URL: key.url, Message: key.message}
			if key.reverts {
				shared.Reverts = &v1alpha1.MergedChange{}
			}
			spans = append(spans, remedy(shared)...)
		}
		rest.line(spans...)
	}
	rest.note(plain("These %d patches have their details and buttons on ", len(shown)-fewDrawn), link("the review page", site.page(p.Ref)), plain(". The other %d follow.", fewDrawn))
	return shown[:fewDrawn], rest
}

func urgency(patch *view.Patch) int {
	latest := patch.GitOps.Latest()
	switch {
	case patch.Confirmation(v1alpha1.ActionPullRequest) != nil:
		return 3
	case patch.State == v1alpha1.StateError, patch.Headline.Tone == view.ToneAttention, latest != nil && latest.State == v1alpha1.RemedyFailed:
		return 2
	case patch.NeedsRemedy(), patch.Offered(v1alpha1.ActionReapply):
		return 1
	}
	return 0
}
