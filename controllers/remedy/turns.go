package remedy

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

// turnDelay is how soon a patch asks again whether its batch's pass is over.
const turnDelay = 250 * time.Millisecond

// turns keeps the passes of a Proposal's patches apart from that of their batches. A write to any one of them
// would end that, and it would have to clone and prove again.
type turns struct {
	mu    sync.Mutex
	locks map[types.UID]*turn
}

func newTurns() *turns { return &turns{locks: map[types.UID]*turn{}} }

type turn struct {
	sync.RWMutex
	users int
}

// forPatch does not wait, so that one Proposal's patches cannot take up every worker.
func (t *turns) forPatch(batch v1.ProposalRef) (done func(), free bool) {
	lock, forget := t.use(batch.UID)
	if !lock.TryRLock() {
		forget()
		return nil, false
	}
	return func() { lock.RUnlock(); forget() }, true
}

func (t *turns) forBatch(batch v1.ProposalRef) (done func()) {
	lock, forget := t.use(batch.UID)
	lock.Lock()
	return func() { lock.Unlock(); forget() }
}

func (t *turns) use(uid types.UID) (lock *turn, forget func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if lock = t.locks[uid]; lock == nil {
		lock = &turn{}
		t.locks[uid] = lock
	}
	lock.users++
	return lock, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if lock.users--; lock.users == 0 {
			delete(t.locks, uid)
		}
	}
}
