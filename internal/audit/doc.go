// Package audit keeps the signed, hash-chained log of every step, in AuditSegment objects.
package audit
