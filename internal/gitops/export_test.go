package gitops

import "time"

// SetProbeInterval lets a test see polling without waiting for it.
func (c *Cache) SetProbeInterval(interval time.Duration) { c.probeInterval = interval }
