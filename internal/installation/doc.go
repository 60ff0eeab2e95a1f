// Package installation remembers whether an installation is new or upgraded, for the features that
// an older release could not live with, or that delete what its users may count on.
package installation
