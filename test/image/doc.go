// Package image builds a release for this machine's architecture, publishes it to a registry on loopback, and runs the
// image as the chart's Pod would. make test-image runs it.
package image
