package writeback

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const memoryCheckInterval = 10 * time.Millisecond

// ExceedsMemory returns true as soon as the process holds more bytes than the limit, or false when ctx ends.
// A template can ask for any amount and cannot be interrupted, so the process should then exit.
func ExceedsMemory(ctx context.Context, limit int64) bool {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(limit / 4 * 3)) // Garbage is collected before it counts.
	defer debug.SetGCPercent(debug.SetGCPercent(400))               // Below that, collecting is a quarter of a render's time.
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for tick := time.Tick(memoryCheckInterval); ctx.Err() == nil; <-tick {
		if metrics.Read(samples); samples[0].Value.Uint64()-samples[1].Value.Uint64() > uint64(limit) {
			return true
		}
	}
	return false
}
