package git

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/writeback"
)

// checkInStep compares Git's values with the cluster's, which may lack empty members.
func (q *question) checkInStep(ctx context.Context) error {
	for _, change := range q.Request.Changes {
		declared, err := writeback.Rendered(ctx, q.Request, change.Target)
		if err != nil {
			return err
		}
		for _, field := range change.Fields {
			value := fieldpath.Lookup(declared.Object, field.Path)
			alike := func(other string) bool { return reflect.DeepEqual(substance(value), substance(other)) }
			if !alike(field.Before) && !alike(field.After) {
				return fmt.Errorf("its %s of %s differs from the cluster's, which must be synced first", field.Path, change.Target)
			}
		}
	}
	return nil
}

// substance decodes JSON without its empty strings, lists and objects.
func substance(text string) any {
	var value any
	_ = json.Unmarshal([]byte(text), &value) // No text is no value.
	return prune(value)
}

func prune(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			if value[key] = prune(member); value[key] == nil {
				delete(value, key)
			}
		}
		if len(value) == 0 {
			return nil
		}
	case []any:
		for i, item := range value {
			value[i] = prune(item)
		}
		if len(value) == 0 {
			return nil
		}
	case string:
		if value == "" {
			return nil
		}
	}
	return value
}
