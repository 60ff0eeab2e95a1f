package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/headline"
)

// maxOptions bounds a filter's menu. The commonest values are offered, and any other works in the address.
const maxOptions = 200

// facet is something that a list can be filtered by.
type facet struct {
	Parameter, Label string
	of               func(*row) []string
}

var facets = []facet{
	{"state", "State", func(r *row) []string { return []string{string(r.State)} }},
	{"namespace", "Namespace", func(r *row) []string { return r.Namespaces }},
	{"proposer", "Proposer", func(r *row) []string { return []string{r.Proposer} }},
	{"owner", "Owner", func(r *row) []string { return r.Owners }},
	{"cluster", "Cluster", func(r *row) []string { return []string{r.Cluster} }},
}

// menu offers a facet's values, each with the number of rows that choosing it would leave.
type menu struct {
	facet
	Chosen  string
	Options []option
}

// Name words one of the menu's values.
func (m menu) Name(value string) string {
	if m.Parameter == "state" {
		return cmp.Or(headline.Situation(value).Line().Words, value)
	}
	return value
}

type option struct {
	Value string
	Count int
}

// filter is a search and a menu for each facet.
type filter struct {
	Search string
	Menus  []menu
}

func filterOf(query url.Values) filter {
	f := filter{Search: strings.TrimSpace(query.Get("q"))}
	for _, facet := range facets {
		f.Menus = append(f.Menus, menu{facet: facet, Chosen: query.Get(facet.Parameter)})
	}
	return f
}

// Narrowed reports whether any menu has a choice.
func (f filter) Narrowed() bool {
	return slices.ContainsFunc(f.Menus, func(m menu) bool { return m.Chosen != "" })
}

// Active reports whether the filter can leave a row out.
func (f filter) Active() bool { return f.Search != "" || f.Narrowed() }

// query is the filter as part of an address.
func (f filter) query() url.Values {
	query := url.Values{}
	if f.Search != "" {
		query.Set("q", f.Search)
	}
	for _, m := range f.Menus {
		if m.Chosen != "" {
			query.Set(m.Parameter, m.Chosen)
		}
	}
	return query
}

// apply returns the rows that have every word of the search and every chosen value, and fills in the menus.
func (f *filter) apply(rows []*row) (kept []*row) {
	words := strings.Fields(strings.ToLower(f.Search))
	counts := make([]map[string]int, len(f.Menus))
	for i := range counts {
		counts[i] = map[string]int{}
	}
	for _, r := range rows {
		if !r.has(words) {
			continue
		}
		var missed []int
		for i, m := range f.Menus {
			if m.Chosen != "" && !slices.Contains(m.of(r), m.Chosen) {
				missed = append(missed, i)
			}
		}
		for i, m := range f.Menus {
			if len(missed) == 0 || len(missed) == 1 && missed[0] == i {
				for _, value := range m.of(r) {
					counts[i][value]++
				}
			}
		}
		if len(missed) == 0 {
			kept = append(kept, r)
		}
	}
	for i := range f.Menus {
		f.Menus[i].Options = optionsOf(counts[i], f.Menus[i].Chosen)
	}
	return kept
}

func optionsOf(counts map[string]int, chosen string) (options []option) {
	delete(counts, "")
	values := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	values = values[:min(len(values), maxOptions)]
	if chosen != "" && !slices.Contains(values, chosen) {
		values = append(values, chosen)
	}
	slices.Sort(values)
	for _, value := range values {
		options = append(options, option{value, counts[value]})
	}
	return options
}

func (r *row) has(words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join(slices.Concat([]string{r.Title, r.Name, r.Words, r.Proposer, r.Cluster}, r.Owners, r.Terms), "\n"))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
