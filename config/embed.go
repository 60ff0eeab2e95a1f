// Package config holds the manifests that install Countersign.
package config

import "embed"

// Manifests lets the tests and the sandbox install what users install, from any directory.
//
//go:embed crd rbac webhook
var Manifests embed.FS
