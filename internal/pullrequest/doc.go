// Package pullrequest proves a list of changes against an owner's repository, and pushes, opens, follows and withdraws
// their pull request. It knows nothing of what asked for them, which keeps its state in a Ledger.
package pullrequest
