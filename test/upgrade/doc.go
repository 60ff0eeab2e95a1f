// Package upgrade holds this tree to the release that release.sh names: work that the released program began must end well
// under today's, and check-api.sh compares the two Go APIs.
package upgrade
