// Package status stores statuses. It holds the one retry after a conflict, and says which writer owns which field.
package status
