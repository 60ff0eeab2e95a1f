// Package argocd reads how Argo CD tracks, reverts and ignores, and plans edits of its ignore rules.
package argocd
