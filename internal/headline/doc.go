// Package headline names, in a few plain words, where a change or a Proposal stands now. The status of each holds the
// same words for kubectl, and internal/view adds the detail and the next step.
package headline
