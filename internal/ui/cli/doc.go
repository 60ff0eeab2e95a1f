// Package cli holds what all commands share: kubectl's flags, output formats, terminal text and exit codes.
package cli
