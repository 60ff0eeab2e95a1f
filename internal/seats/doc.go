// Package seats holds each proposer to its cap on open Proposals.
package seats
