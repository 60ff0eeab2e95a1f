// Package audit keeps the signed, hash-chained log of every step in AuditSegment objects, and
// packs, exports, verifies and prunes it.
package audit
