package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// CreatedObject is an object that a Proposal created, and what has become of its undo.
type CreatedObject struct {
	// Change counts from 1, in the order of spec.objects.
	Change int32 `json:"change"`
	// UID tells the object from a later one of the same name, which is never deleted.
	UID types.UID `json:"uid"`
	// MergedIn is the pull request that has added the object to Git.
	MergedIn string `json:"mergedIn,omitempty"`
	// Decisions are the votes to delete it.
	Decisions []Decision `json:"decisions,omitempty"`
	// Order is signed at their quorum. Its action is Revert if it is part of an undo of the whole Proposal, and otherwise Delete.
	Order *Order `json:"order,omitempty"`
	// Refusals counts the orders that could not be carried out. Each voids its votes.
	Refusals int32 `json:"refusals,omitempty"`
	// State is empty until there is an order, and then Ordered, Deleting, Deleted, Gone or Refused.
	State DeletionState `json:"state,omitempty"`
	// Message says why.
	Message string `json:"message,omitempty"`
}

// DeletionState is where the undo of a created object stands.
type DeletionState string

// The states of a deletion.
const (
	// DeletionOrdered has its quorum. Nothing has been sent yet.
	DeletionOrdered DeletionState = "Ordered"
	// DeletionUnderWay was accepted by the API server, and the object still exists.
	DeletionUnderWay DeletionState = "Deleting"
	// DeletionDone is final.
	DeletionDone DeletionState = "Deleted"
	// DeletionNeedless is final: the object was found not to exist.
	DeletionNeedless DeletionState = "Gone"
	// DeletionRefused can be voted for again.
	DeletionRefused DeletionState = "Refused"
)
