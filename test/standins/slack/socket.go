package slack

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

const (
	socketTicket = "standin-socket-ticket"
	maxSockets   = 10
	pingInterval = 5 * time.Second
)

// socket is a Socket Mode connection. The server's lock guards acknowledged and gone.
type socket struct {
	writing      sync.Mutex
	conn         *websocket.Conn
	acknowledged map[string]bool
	gone         bool
}

func (c *socket) write(frame object) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.conn.WriteJSON(frame)
}

// Sockets counts the open Socket Mode connections.
func (s *Server) Sockets() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sockets)
}

// Disconnect ends every Socket Mode connection, as Slack does every few hours.
func (s *Server) Disconnect() {
	s.mu.Lock()
	sockets := s.sockets
	s.sockets = nil
	s.mu.Unlock()
	for _, c := range sockets {
		_ = c.write(object{"type": "disconnect", "reason": "refresh_requested"}) // it is closed either way
		c.conn.Close()
	}
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("ticket") != socketTicket || s.Sockets() >= maxSockets {
		http.Error(w, "no ticket, or too many connections", http.StatusForbidden)
		return
	}
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	c := &socket{conn: conn, acknowledged: map[string]bool{}}
	if c.write(object{"type": "hello", "connection_info": object{"app_id": AppID}}) != nil {
		return
	}
	s.mu.Lock()
	s.sockets = append(s.sockets, c)
	s.mu.Unlock()
	go c.ping()
	for gone := false; !gone; {
		var ack struct {
			EnvelopeID string `json:"envelope_id"`
		}
		gone = conn.ReadJSON(&ack) != nil
		s.mu.Lock()
		c.acknowledged[ack.EnvelopeID], c.gone = true, gone
		s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other.gone })
		s.touch()
		s.mu.Unlock()
	}
}

func (c *socket) ping() {
	for range time.Tick(pingInterval) {
		if c.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(pingInterval)) != nil {
			return
		}
	}
}

func (s *Server) deliverOver(ctx context.Context, c *socket, payload object) error {
	id := rand.Text()
	if err := c.write(object{"type": "interactive", "envelope_id": id, "accepts_response_payload": false, "payload": payload}); err != nil {
		return err
	}
	var acknowledged bool
	err := s.await(ctx, func() bool { acknowledged = c.acknowledged[id]; return acknowledged || c.gone })
	if err == nil && !acknowledged {
		return errors.New("the Socket Mode connection closed before the app acknowledged")
	}
	return err
}
