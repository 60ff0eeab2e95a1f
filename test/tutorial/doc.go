// Package tutorial follows docs/tutorial.md with the real kubectl, helm and countersign, on a real control plane.
package tutorial
