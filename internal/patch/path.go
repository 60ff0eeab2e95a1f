package patch

import "github.com/countersign/countersign/internal/fieldpath"

// Selected is fieldpath.Selected.
const Selected = fieldpath.Selected

// These are fieldpath's.
var (
	Split, Join, Within, Lookup, Set, Index, ItemKey = fieldpath.Split, fieldpath.Join, fieldpath.Within, fieldpath.Lookup, fieldpath.Set, fieldpath.Index, fieldpath.ItemKey

	encode, decode, descend, child, put = fieldpath.Encode, fieldpath.Decode, fieldpath.Descend, fieldpath.Child, fieldpath.Put
)

func clone[T any](value T) T { return fieldpath.Clone(value) }
