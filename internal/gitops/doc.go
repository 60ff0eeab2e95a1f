// Package gitops finds the GitOps owner of an object, says which changes it will put back, and plans ignore rules.
// What is particular to one tool is in integrations/argocd, integrations/flux and integrations/configsync.
package gitops
