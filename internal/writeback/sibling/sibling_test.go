package sibling_test

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/sibling"
)

// tree returns a checkout in which each file sets one key, but for manifests.
func tree(t *testing.T, names []string) *checkout.Tree {
	var entries []checkout.Entry
	for _, name := range names {
		entries = append(entries, checkout.Entry{Path: name})
		for dir := path.Dir(name); dir != "." && !slices.ContainsFunc(entries, func(e checkout.Entry) bool { return e.Path == dir }); dir = path.Dir(dir) {
			entries = append(entries, checkout.Entry{Path: dir, Mode: fs.ModeDir})
		}
	}
	found, err := checkout.Of(entries, func(name string) ([]byte, error) {
		if strings.Contains(name, "manifest") || path.Base(name) == "Chart.yaml" {
			return []byte("apiVersion: v2\nkind: Thing\n"), nil
		}
		if strings.Contains(name, "routes") {
			return []byte("routes: []\n"), nil
		}
		return []byte("count: 1\n"), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestFind(t *testing.T) {
	for name, c := range map[string]struct{ own, others, chart, want string }{
		"a suffix":                        {own: "values-dev.yaml", others: "values-prod.yaml values.yaml manifest.yaml", want: "values-prod.yaml=dev>prod"},
		"names with nothing in common":    {own: "on/common.yaml on/eu.yaml", others: "on/us.yaml", want: "on/us.yaml=eu>us"},
		"a folder":                        {own: "envs/dev/web.yaml", others: "envs/prod/web.yaml envs/base/web.yaml", want: "envs/prod/web.yaml=dev>prod"},
		"a folder and a name":             {own: "dev/web-dev.yaml", others: "prod/web-prod.yaml", want: "prod/web-prod.yaml=dev>prod"},
		"each of a pair":                  {own: "keys-dev.yaml values-dev.yaml", others: "keys-prod.yaml values-prod.yaml", want: "keys-prod.yaml=dev>prod values-prod.yaml=dev>prod"},
		"the one named for a stage":       {own: "values-dev.yaml values-keys.yaml", others: "values-prod.yaml", want: "values-prod.yaml=dev>prod"},
		"either, where that is unclear":   {own: "a.yaml b.yaml", others: "c.yaml", want: "c.yaml=a>c c.yaml=b>c"},
		"one that adds to the owner's":    {own: "values.yaml", others: "values-dev.yaml", want: "values-dev.yaml=>dev"},
		"in the chart, but not its tests": {others: "c/Chart.yaml c/values.yaml c/envs/eu.yaml c/ci/a-values.yaml c/rules.yaml", chart: "c", want: "c/envs/eu.yaml=>"},
		"not a kustomization's data":      {others: "c/Chart.yaml c/values.yaml c/dev/kustomization.yaml c/dev/routes.yaml c/dev/eu.yaml c/qa/routes.yaml", chart: "c", want: "c/dev/eu.yaml=> c/qa/routes.yaml=>"},
		"not another chart's":             {own: "web/prod.yaml", others: "web/Chart.yaml till/Chart.yaml till/prod.yaml", chart: "web"},
	} {
		own := strings.Fields(c.own)
		var got []string
		for _, s := range sibling.NewFinder(tree(t, append(strings.Fields(c.others), own...))).Find(own, c.chart) {
			got = append(got, s.Name+"="+s.From+">"+s.To)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSwapChangesWholeWords(t *testing.T) {
	if got := (sibling.Sibling{From: "dev", To: "prod"}).Swap("dev/devices/dev/values-dev.yaml"); got != "prod/devices/prod/values-prod.yaml" {
		t.Error(got)
	}
}
