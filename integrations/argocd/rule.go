package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
)

// jqTimeout is Argo CD's own default.
const jqTimeout = time.Second

// rule is an item of ignoreDifferences. Empty members are left out, as Argo CD leaves them out when it writes.
type rule struct {
	Group     string   `json:"group,omitempty"`
	Kind      string   `json:"kind"`
	Name      string   `json:"name,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	Pointers  []string `json:"jsonPointers,omitempty"`
	Queries   []string `json:"jqPathExpressions,omitempty"`
	Managers  []string `json:"managedFieldsManagers,omitempty"`
}

func (r rule) String() string {
	what := slices.Concat(r.Pointers, r.Queries)
	for _, manager := range r.Managers {
		what = append(what, "the fields of "+manager)
	}
	object := strings.TrimSpace(path.Join(r.Group, r.Kind) + " " + path.Join(r.Namespace, r.Name))
	return object + ": " + strings.Join(what, ", ")
}

func (r rule) matches(object resource) bool {
	return globMatches(r.Group, object.Group) && globMatches(r.Kind, object.Kind) &&
		(r.Name == "" || r.Name == object.Name) && (r.Namespace == "" || r.Namespace == object.Namespace)
}

func (r rule) selects(live *unstructured.Unstructured) bool {
	return r.matches(resource{Group: live.GroupVersionKind().Group, Kind: live.GetKind(), Namespace: live.GetNamespace(), Name: live.GetName()})
}

// hides reports whether Argo CD sees no difference between the object with the field's old value and with its new one.
func (r rule) hides(live *unstructured.Unstructured, field v1.FieldChange) bool {
	if slices.Contains(r.Managers, v1.FieldManager) && field.Before != "" && field.After != "" {
		return true
	}
	other := field.Before
	if other == field.After {
		other = `["another value"]`
	}
	before, after := live.DeepCopy().Object, live.DeepCopy().Object
	// Setting a value first gives both objects the same parents.
	for _, obj := range []map[string]any{before, after} {
		_ = fieldpath.Set(obj, field.Path, cmp.Or(field.After, other))
	}
	if fieldpath.Set(before, field.Path, other) != nil || fieldpath.Set(after, field.Path, field.After) != nil {
		return false
	}
	return reflect.DeepEqual(r.strip(before), r.strip(after))
}

// strip removes what the rule names. As in Argo CD, a pointer or query that fails removes nothing.
func (r rule) strip(obj map[string]any) any {
	document := []byte(gitops.Canonical(obj))
	for _, pointer := range r.Pointers {
		removal, err := jsonpatch.DecodePatch([]byte(gitops.Canonical([]map[string]string{{"op": "remove", "path": pointer}})))
		if err != nil {
			continue
		}
		if stripped, err := removal.Apply(document); err == nil {
			document = stripped
		}
	}
	var value any
	_ = json.Unmarshal(document, &value) // It was just encoded.
	for _, query := range r.Queries {
		if stripped, err := evaluate("del("+query+")", value); err == nil {
			value = stripped
		}
	}
	return value
}

// evaluate returns the first result of a jq program.
func evaluate(program string, input any) (any, error) {
	query, err := gojq.Parse(program)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), jqTimeout)
	defer cancel()
	result, ok := query.RunWithContext(ctx, input).Next()
	if err, failed := result.(error); failed {
		return nil, err
	}
	if !ok {
		return nil, fmt.Errorf("%s gives no result", program)
	}
	return result, nil
}

// narrowRule returns the rule for exactly these fields of exactly this object.
func narrowRule(live *unstructured.Unstructured, fields []v1.FieldChange) (rule, error) {
	r := rule{Group: live.GroupVersionKind().Group, Kind: live.GetKind(), Name: live.GetName(), Namespace: live.GetNamespace()}
	for _, field := range fields {
		steps := gitops.Steps(live, field.Path)
		if !gitops.InList(steps) {
			r.Pointers = append(r.Pointers, field.Path)
			continue
		}
		query, err := queryFor(live, field.Path, steps)
		if err != nil {
			return rule{}, err
		}
		r.Queries = append(r.Queries, query)
	}
	return r, nil
}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// queryFor writes the jq path of a field inside a list, and runs it to see that it picks that field alone.
func queryFor(live *unstructured.Unstructured, fieldPath string, steps []gitops.Step) (string, error) {
	var query strings.Builder
	var position []any
	for i, step := range steps {
		if step.Item {
			if err := checkItem(live, fieldPath, steps[:i+1]); err != nil {
				return "", err
			}
			value := fieldpath.Lookup(live.Object, gitops.Prefix(steps[:i+1])+fieldpath.Join(step.Key))
			fmt.Fprintf(&query, "[] | select(%s == %s)", member(step.Key), value)
			position = append(position, step.Index)
			continue
		}
		if i > 0 && steps[i-1].Item {
			query.WriteString(" | ")
		}
		query.WriteString(member(step.Segment))
		position = append(position, step.Segment)
	}
	picked, err := evaluate("[path("+query.String()+")]", rule{}.strip(live.Object))
	if err != nil || gitops.Canonical(picked) != gitops.Canonical([]any{position}) {
		return "", gitops.Unsafe("No jq expression could be shown to pick %s and nothing else.", fieldPath)
	}
	return query.String(), nil
}

func member(name string) string {
	if identifier.MatchString(name) {
		return "." + name
	}
	return "." + gitops.Canonical(name)
}

// checkItem refuses the list that the last step enters, unless Argo CD can keep one field of one of its items apart.
func checkItem(live *unstructured.Unstructured, fieldPath string, steps []gitops.Step) error {
	item, list := steps[len(steps)-1], gitops.Prefix(steps[:len(steps)-1])
	switch {
	case !gitops.BuiltIn(live):
		return gitops.Unsafe("%s is inside a list of a custom resource. Argo CD would keep the whole live list, and Git's changes to the rest of %s would never land.", fieldPath, list)
	case !item.Merged:
		return gitops.Unsafe("%s is inside a list that is written as a whole. Argo CD would keep all of %s, and Git's changes to it would never land.", fieldPath, list)
	case item.Key == "":
		return gitops.Unsafe("No key identifies the item of %s, and a rule by position moves to another item when Git reorders the list.", list)
	case item.Index < 0:
		return gitops.Unsafe("%s has no item %s, so a rule for it cannot be checked.", list, item.Segment)
	}
	return nil
}
