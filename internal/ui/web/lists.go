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

// list serves a page that is drawn from the catalog.
func (s *Server) list(title string, draw func(*catalog, context.Context, url.Values) (*listing, error)) func(*visit) error {
	return func(v *visit) error {
		c, err := s.catalog(v)
		if err != nil {
			return err
		}
		page, err := draw(c, v.Context(), v.Form)
		if err != nil {
			return err
		}
		if page.Total == 0 && !c.gate.Audits(c.who) && !c.seesAnything(v.Context()) {
			page.Hint = outsiderHint(c.who)
		}
		v.live = &live{}
		return s.render(v, "list", title, page)
	}
}

func (c *catalog) allProposals(ctx context.Context, query url.Values) (*listing, error) {
	rows, err := c.proposalRows(ctx, func(*v1alpha1.Proposal) bool { return true })
	return newestFirst(rows, query, "proposals", "There is no Proposal that you may see."), err
}

func (c *catalog) allPatches(ctx context.Context, query url.Values) (*listing, error) {
	rows, err := c.patchRows(ctx, func(v1alpha1.Patch) bool { return true })
	return newestFirst(rows, query, "patches", "There is no patch that you may see."), err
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
