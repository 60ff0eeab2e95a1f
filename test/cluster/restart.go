package cluster

import (
	"fmt"
	"os"
	"path/filepath"
)

// Restart stops the API server and starts it again on the same port and etcd. Its certificates
// and keys move to a new folder below dir, since a stop deletes the one that it began with.
func (c *Cluster) Restart(dir string) error {
	api := c.ControlPlane.GetAPIServer()
	if kept := filepath.Join(dir, "apiserver"); api.CertDir != kept {
		if err := os.CopyFS(kept, os.DirFS(api.CertDir)); err != nil {
			return err
		}
	}
	if err := api.Stop(); err != nil {
		return fmt.Errorf("stopping the API server: %w", err)
	}
	api.CertDir = filepath.Join(dir, "apiserver")
	return api.Start()
}
