package writeback

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	memoryCheckInterval = 10 * time.Millisecond
	// freeMemory is how much garbage may pile up to. Collecting it sooner is a quarter of a render's time.
	freeMemory = 192 << 20
)

// ExceedsMemory returns true as soon as the process holds more bytes than the limit, or false when ctx ends.
// A template can ask for any amount and cannot be interrupted, so the process should then exit.
func ExceedsMemory(ctx context.Context, limit int64) bool {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var aim int64
	for tick := time.Tick(memoryCheckInterval); ctx.Err() == nil; <-tick {
		if metrics.Read(samples); samples[0].Value.Uint64()-samples[1].Value.Uint64() > uint64(limit) {
			return true
		}
		// Garbage is collected before it counts against the limit.
		if next := min(max(freeMemory, 2*int64(samples[2].Value.Uint64())), limit/4*3); next != aim {
			aim = next
			debug.SetMemoryLimit(aim)
		}
	}
	return false
}
