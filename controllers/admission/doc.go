// Package admission is the webhook for Countersign's own kinds: it stamps who proposed, validates
// specs and a hub's Envelopes, and keeps everyone else out of the status. It also applies holds to
// their targets. Every replica serves it.
package admission
