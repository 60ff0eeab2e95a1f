package render

// cache holds what renders have in common. Every key is content, so an edit needs no invalidation.
type cache struct {
	parsed memo[string, []Object]
}

// memo keeps the results of a function that always gives the same for a key. Its zero value is ready.
type memo[K comparable, V any] map[K]V

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	if value, ok := (*m)[key]; ok {
		return value, nil
	}
	value, err := compute()
	if err != nil {
		return value, err
	}
	if *m == nil {
		*m = memo[K, V]{}
	}
	(*m)[key] = value
	return value, nil
}

// parse is parse, done once for each content.
func (r *Renderer) parse(content []byte) ([]Object, error) {
	return r.cache.parsed.get(string(content), func() ([]Object, error) { return parse(content) })
}

// Parse is Parse, done once for each content. The objects must not be changed.
func (r *Renderer) Parse(content []byte) ([]map[string]any, error) {
	objects, err := r.parse(content)
	return valuesOf(objects), err
}
