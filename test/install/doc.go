// Package install tests the Helm chart and the plain manifests, on a real API server.
package install
