// Package writeback finds the smallest edit of a GitOps repository that makes an owner apply a change,
// and proves it by rendering. It uses no cluster and no Git.
package writeback
