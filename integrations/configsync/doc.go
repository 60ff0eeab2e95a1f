// Package configsync reads how Config Sync's RootSyncs and RepoSyncs track and revert.
package configsync
