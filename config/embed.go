// Package config holds the manifests that install Countersign.
package config

import "embed"

// Manifests is what users install. doctor holds a cluster against it, and the tests and the sandbox install it.
//
//go:embed crd rbac webhook
var Manifests embed.FS

// Fleet holds what a member grants its hub, which fleet join applies.
//
//go:embed fleet
var Fleet embed.FS

// Apps holds the manifests of the Slack and GitHub apps, of which setup makes its links.
//
//go:embed slack github
var Apps embed.FS
