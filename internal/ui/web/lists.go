package web

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"

	"github.com/countersign/countersign/api/v1alpha1"
)

const pageSize = 50

// listing is a page of rows.
type listing struct {
	Filter   filter
	Sections []section
	// Matching counts the rows that the filter leaves of Total, on all pages.
	Matching, Total int
	// Empty says that there are none at all, and Hint why that may be.
	Empty, Hint string
}

// section is one page of a list.
type section struct {
	Heading string
	Rows    []*row
	// From and To number the page's first and last row among Count.
	From, To, Count int
	// Previous and Next are the addresses of the neighbouring pages, if any.
	Previous, Next string
}

// list is a page that takes rows from each cluster's catalog, and arranges them together.
type list struct {
	rows    func(context.Context, *catalog) ([]*row, error)
	arrange func([]*row, url.Values) *listing
}

var (
	allProposals = list{
		func(ctx context.Context, c *catalog) ([]*row, error) {
			return c.proposalRows(ctx, func(*v1alpha1.Proposal) bool { return true })
		},
		func(rows []*row, query url.Values) *listing {
			return newestFirst(rows, query, "proposals", "There is no Proposal that you may see.")
		},
	}
	allPatches = list{
		func(ctx context.Context, c *catalog) ([]*row, error) {
			return c.patchRows(ctx, func(v1alpha1.Patch) bool { return true })
		},
		func(rows []*row, query url.Values) *listing {
			return newestFirst(rows, query, "patches", "There is no patch that you may see.")
		},
	}
)

// sight is one cluster's rows, and whether the visitor may see anything there at all.
type sight struct {
	rows     []*row
	anything bool
}

// list asks no member: it reads what their watches have brought.
func (s *Server) list(title string, l list) func(*visit) error {
	return func(v *visit) error {
		who, auditor := *v.who, s.Gate.Audits(*v.who)
		shares, err := across(v, s.clusters(), func(ctx context.Context, of cluster) (seen sight, err error) {
			c, err := of.catalog(ctx, who)
			if err == nil {
				seen.rows, err = l.rows(ctx, c)
			}
			seen.anything = err == nil && (auditor || len(seen.rows) > 0 || c.seesAnything(ctx))
			return seen, err
		})
		if err != nil {
			return err
		}
		var rows []*row
		outsider := len(v.warnings) == 0 && len(shares) > 0
		for _, of := range shares {
			for _, r := range of.value.rows {
				r.Path, r.Cluster, r.Stale = of.Prefix+r.Path, s.tag(of.cluster), of.Trouble != ""
			}
			rows, outsider = append(rows, of.value.rows...), outsider && !of.value.anything
		}
		page := l.arrange(rows, v.Form)
		if outsider {
			page.Hint = outsiderHint(*v.who)
		}
		v.live = &live{}
		return s.render(v, "list", title, page)
	}
}

func newestFirst(rows []*row, query url.Values, parameter, empty string) *listing {
	page, rows := filtered(rows, query, empty)
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.Path, b.Path)) })
	page.add("", parameter, query, rows)
	return page
}

func filtered(rows []*row, query url.Values, empty string) (*listing, []*row) {
	page := &listing{Filter: filterOf(query), Total: len(rows), Empty: empty}
	rows = page.Filter.apply(rows)
	page.Matching = len(rows)
	return page, rows
}

// add appends the page of rows that the parameter asks for. Past the end, that is the last page.
func (l *listing) add(heading, parameter string, query url.Values, rows []*row) {
	if len(rows) == 0 {
		return
	}
	from, _ := strconv.Atoi(query.Get(parameter))
	if from = max(from, 0); from >= len(rows) {
		from = (len(rows) - 1) / pageSize * pageSize
	}
	address := func(from int) string {
		query := l.Filter.query()
		query.Set(parameter, strconv.Itoa(from))
		return "?" + query.Encode()
	}
	to := min(from+pageSize, len(rows))
	page := section{Heading: heading, Rows: rows[from:to], From: from + 1, To: to, Count: len(rows)}
	if from > 0 {
		page.Previous = address(max(0, from-pageSize))
	}
	if to < len(rows) {
		page.Next = address(to)
	}
	l.Sections = append(l.Sections, page)
}
