package hub

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/text/clip"
)

// The pause before a member is tried again doubles between these.
const firstPause, longestPause = 500 * time.Millisecond, 8 * time.Second

var digits = regexp.MustCompile(`\d+`)

// Member is how one member stands at a moment.
type Member struct {
	// Name is the hub's word, never the member's.
	Name string
	// Version is empty until the member has been reached.
	Version string
	// Trouble is empty while the member is up. Otherwise it is stale, and this sentence says why.
	Trouble string
	// Since is when it came up, or went stale.
	Since time.Time
	// Line is nil until the member has been read. That of a stale member has what was read last.
	Line *Line
}

// member is the hub's work on one Secret.
type member struct {
	fleet.Enrolment
	hub    *Hub
	secret map[string][]byte
	work   Work
	ctx    context.Context
	stop   context.CancelFunc
	// tried is closed after the first attempt to connect, and ended after the last.
	tried, ended chan struct{}
	// pulse is used by keep alone.
	pulse pulse
	// deaf is set while the last message that it took went unanswered.
	deaf atomic.Bool

	mu    sync.Mutex
	state state
}

type state struct {
	line             *Line
	version, trouble string
	since            time.Time
}

func (m *member) standing() Member {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Member{Name: m.Cluster, Version: m.state.version, Trouble: m.state.trouble, Since: m.state.since, Line: m.state.line}
}

// keep makes one line after another until it is stopped. A flaw is one in the member's Secret.
func (m *member) keep(flaw error) {
	defer close(m.ended)
	tried := sync.OnceFunc(func() { close(m.tried) })
	defer tried()
	config, err := m.Config(m.hub.Plugins)
	if flaw != nil || err != nil {
		m.fail(nil, fmt.Errorf("its Secret in the hub cannot be used: %w", cmp.Or(flaw, err)))
		return
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		line, err := m.connect(config)
		if err == nil {
			m.rise(line)
			tried()
			began := time.Now()
			if line.serve(); time.Since(began) > longestPause {
				pause = firstPause
			}
		} else {
			m.fail(nil, err)
			tried()
		}
		select {
		case <-m.ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (m *member) rise(line *Line) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.line, m.state.trouble, m.state.since = line, "", time.Now()
	log.FromContext(m.ctx).Info("A member is up")
}

// fail makes the member stale, unless the cause is that of another line than its own.
func (m *member) fail(line *Line, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if line != nil && (line != m.state.line || m.state.trouble != "") {
		return
	}
	trouble := sentence(cause)
	if m.state.trouble == "" {
		m.state.since = time.Now()
	}
	// A cause often names a port, which is another at each try.
	if digits.ReplaceAllString(trouble, "") != digits.ReplaceAllString(m.state.trouble, "") && m.ctx.Err() == nil {
		log.FromContext(m.ctx).Info("A member is stale", "cause", trouble)
	}
	m.state.trouble = trouble
}

func (m *member) sawVersion(version string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.version = clip.Text(version, 100)
}

// sentence bounds a cause, which may quote the member.
func sentence(cause error) string {
	text := strings.TrimSuffix(clip.Text(cause.Error(), 500), ".")
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:] + "."
}

func undelivered(cluster, why string) error {
	return &approvals.Unconfirmed{Message: fmt.Sprintf("Cluster %s cannot take a decision now, so nothing was counted. Try again later. %s", cluster, why)}
}
