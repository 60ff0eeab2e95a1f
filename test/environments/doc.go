// Package environments holds a property test of `countersign plan`: in generated repositories with several environments, a
// proven edit makes the change that was asked for, and helm and kustomize render nothing else differently.
package environments
