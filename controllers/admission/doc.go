// Package admission is the webhook for Countersign's own kinds: it stamps who proposed, validates
// specs and keeps everyone else out of the status. Every replica serves it.
package admission
