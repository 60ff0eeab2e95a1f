// Package installation remembers whether an installation is new or upgraded, for the features that
// an older release could not live with, or that delete what its users may count on.
//
// A feature's flag is a Setting. Where it is Undecided, an Advisory probe lets doctor advise the feature.
package installation
