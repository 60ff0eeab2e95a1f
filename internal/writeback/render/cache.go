package render

import (
	"github.com/santhosh-tekuri/jsonschema/v6"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
)

// cache holds what renders have in common. Every key is content, so an edit needs no invalidation.
type cache struct {
	parsed  memo[string, []Object]
	charts  memo[digest, *chartv2.Chart]
	schemas memo[string, *jsonschema.Schema]
	values  memo[string, map[string]any]
	yaml    memo[string, string] // by JSON
}

// Each edit that is tried makes a new version of a file, which is soon of no use. So a memo starts afresh
// when what it holds weighs more than maxWeight. A result weighs as many bytes as its text has, as a rule.
const (
	maxWeight    = 2 << 20
	chartWeight  = maxWeight / 16
	objectWeight = 0 // Outputs share these, so dropping them would free little.
)

// memo keeps the results of a function that always gives the same for a key. Its zero value is ready.
type memo[K comparable, V any] struct {
	results map[K]V
	weight  int
}

func (m *memo[K, V]) get(key K, weight int, compute func() (V, error)) (V, error) {
	if value, ok := m.results[key]; ok {
		return value, nil
	}
	value, err := compute()
	if err != nil {
		return value, err
	}
	if m.results == nil || m.weight > maxWeight {
		m.results, m.weight = map[K]V{}, 0
	}
	m.results[key] = value
	m.weight += weight
	return value, nil
}

// parse is parse, done once for each content.
func (r *Renderer) parse(content []byte) ([]Object, error) {
	return r.cache.parsed.get(string(content), objectWeight, func() ([]Object, error) { return parse(content) })
}

// Parse is Parse, done once for each content. The objects must not be changed.
func (r *Renderer) Parse(content []byte) ([]map[string]any, error) {
	objects, err := r.parse(content)
	return valuesOf(objects), err
}
