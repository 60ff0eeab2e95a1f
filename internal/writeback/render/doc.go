// Package render builds the objects that an Argo CD, Flux or Config Sync owner would apply from a
// checkout, with the Kustomize and Helm libraries. It runs no programs.
package render
