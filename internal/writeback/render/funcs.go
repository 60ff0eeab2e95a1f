package render

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/mitchellh/copystructure"
	"helm.sh/helm/v4/pkg/chart/common"
	"sigs.k8s.io/yaml"
)

// steadyFuncs replace the template functions whose result differs from run to run, which would make
// every comparison fail. Each result still depends on the arguments, so a changed input shows.
func steadyFuncs() template.FuncMap {
	hash := func(arguments ...any) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, arguments...))) }
	type certificate struct{ Cert, Key string }
	funcs := template.FuncMap{
		"now":     func() time.Time { return time.Unix(0, 0).UTC() },
		"uuidv4":  func() string { return "00000000-0000-4000-8000-000000000000" },
		"randInt": func(low, _ int) int { return low },
		"shuffle": func(s string) string { return s },
	}
	for _, name := range []string{"randAlpha", "randAlphaNum", "randAscii", "randBytes"} {
		funcs[name] = func(n int) string { return strings.Repeat("x", n) }
	}
	funcs["randNumeric"] = func(n int) string { return strings.Repeat("1", n) }
	for _, name := range []string{"bcrypt", "htpasswd", "encryptAES", "genPrivateKey"} {
		funcs[name] = hash
	}
	for _, name := range []string{"genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey", "buildCustomCert"} {
		funcs[name] = func(arguments ...any) certificate { return certificate{hash(arguments...), hash(name)} }
	}
	funcs["deepCopy"], funcs["mustDeepCopy"] = deepCopy, deepCopy
	return funcs
}

// toYAML is Helm's toYaml, which goes by way of JSON and gives nothing for an error. Its slow half is done once for each value.
func (r *Renderer) toYAML(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		return ""
	}
	converted, _ := r.cache.yaml.get(string(text), len(text), func() (string, error) {
		converted, err := yaml.JSONToYAML(text)
		return strings.TrimSuffix(string(converted), "\n"), err
	})
	return converted
}

// deepCopy gives what Sprig's does. That reflects on every member, which is most of the time of a chart that copies its values in a loop.
func deepCopy(value any) (any, error) {
	if value == nil {
		return copystructure.Copy(value) // It fails, and so must the render.
	}
	return copyWith(value, func(leaf any) (any, error) {
		if values, ok := leaf.(common.Values); ok {
			copied, err := deepCopy(map[string]any(values))
			return common.Values(Map(copied)), err
		}
		if isReadOnly(leaf) {
			return leaf, nil
		}
		return copystructure.Copy(leaf)
	})
}

// isReadOnly reports whether a value is a number, .Capabilities or .Files, which templates only read.
func isReadOnly(value any) bool {
	switch value.(type) {
	case int, int64, *common.Capabilities:
		return true
	}
	return reflect.TypeOf(value).ConvertibleTo(reflect.TypeFor[map[string][]byte]())
}

// asJSON returns a copy of values as encoding/json would read them back, so every number is a float64.
func asJSON(values map[string]any) (map[string]any, error) {
	copied, err := copyWith(values, func(leaf any) (converted any, err error) {
		err = convert(leaf, &converted)
		return converted, err
	})
	return Map(copied), err
}

// copyWith copies what is made of JSON's own types, and leaves the rest to other.
func copyWith(value any, other func(any) (any, error)) (_ any, err error) {
	switch value := value.(type) {
	case nil, string, bool, float64:
		return value, nil
	case []any:
		items := slices.Clone(value)
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = copyWith(items[i], other)
		}
		return items, err
	case map[string]any:
		members := maps.Clone(value)
		for key, member := range value {
			if members[key], err = copyWith(member, other); err != nil {
				return nil, err
			}
		}
		return members, nil
	}
	return other(value)
}
