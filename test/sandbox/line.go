package sandbox

import (
	"net"
	"sync"
)

// Line is a TCP relay that can be cut. Only the hub uses it, so all else reaches the member whatever its state.
type Line struct {
	// Server is the member's API server as the hub reaches it.
	Server string

	listener net.Listener
	mu       sync.Mutex
	changed  *sync.Cond
	mode     string
	open     map[net.Conn]bool
	carried  int64
}

func newLine(address string) (*Line, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Line{Server: "https://" + listener.Addr().String(), listener: listener, mode: modeNone, open: map[net.Conn]bool{}}
	l.changed = sync.NewCond(&l.mu)
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(front, address)
		}
	}()
	return l, nil
}

// Cut closes each connection, and each new one at once. What Hang has held back is lost.
func (l *Line) Cut() { l.set(modeFail) }

// Hang keeps the connections open, and holds back all that is sent either way.
func (l *Line) Hang() { l.set(modeHang) }

// Mend lets everything through again. What Hang has held back arrives late.
func (l *Line) Mend() { l.set(modeNone) }

// Carried returns how many bytes have passed, both ways together.
func (l *Line) Carried() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.carried
}

func (l *Line) close() error {
	l.Cut()
	return l.listener.Close()
}

func (l *Line) set(mode string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.mode = mode; mode == modeFail {
		for front := range l.open {
			_ = front.Close()
		}
		clear(l.open)
	}
	l.changed.Broadcast()
}

func (l *Line) carry(front net.Conn, address string) {
	l.mu.Lock()
	l.open[front] = l.mode != modeFail
	l.mu.Unlock()
	pass := func(size int) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		for l.open[front] && l.mode == modeHang {
			l.changed.Wait()
		}
		if l.open[front] {
			l.carried += int64(size)
		}
		return l.open[front]
	}
	if pass(0) {
		relay(front, address, pass)
	}
	_ = front.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, front)
}

// relay copies both ways until either side ends. It asks pass before it hands on some bytes, or the end.
func relay(front net.Conn, address string, pass func(size int) bool) {
	back, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	pump := func(to, from net.Conn) {
		defer to.Close()
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			if !pass(n) || err != nil {
				return
			}
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	go pump(back, front)
	pump(front, back)
}
