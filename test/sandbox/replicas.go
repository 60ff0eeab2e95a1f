package sandbox

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Replica is one of several servers. Like a container, it is started again whenever it ends.
type Replica struct {
	// Pages, Webhook, Health and Metrics are its own addresses, as host:port.
	Pages, Webhook, Health, Metrics string

	server *server
}

// Kill sends SIGKILL and waits for the process to end. A replica that is starting gets ready first.
func (r *Replica) Kill() {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.server.end(syscall.SIGKILL)
}

// AwaitReplicas returns once every replica is ready.
func (s *Sandbox) AwaitReplicas(ctx context.Context) error {
	return Await(ctx, "every replica to be ready", func(ctx context.Context) (bool, error) {
		return !slices.ContainsFunc(s.Replicas, func(r *Replica) bool { return !r.server.ready(ctx) }) && s.admits(ctx), nil
	})
}

func (s *Sandbox) startReplicas(ctx context.Context) error {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var keepers sync.WaitGroup
	s.onStop(func() {
		stop()
		keepers.Wait()
	})
	var listeners [2]net.Listener
	for i, address := range []*net.TCPAddr{s.server.pages, s.server.webhook} {
		listener, err := net.ListenTCP("tcp", address)
		if err != nil {
			return err
		}
		listeners[i], s.undo = listener, append(s.undo, listener.Close)
	}
	for range s.options.Replicas {
		srv, err := freePorts()
		if err != nil {
			return err
		}
		// Of a flag that is given twice, the last counts.
		srv.args = slices.Concat(s.server.args, srv.addressFlags(), []string{"--leader-elect=true"})
		s.Replicas = append(s.Replicas, &Replica{
			Pages: srv.pages.String(), Webhook: srv.webhook.String(), Health: srv.health.String(), Metrics: srv.metrics.String(), server: srv,
		})
	}
	s.Metrics = "http://" + s.Replicas[0].Metrics + "/metrics"
	go s.balance(running, listeners[0], func(r *Replica) string { return r.Pages })
	go s.balance(running, listeners[1], func(r *Replica) string { return r.Webhook })
	for _, r := range s.Replicas {
		keepers.Go(func() { s.keep(running, r.server) })
	}
	if err := s.AwaitReplicas(ctx); err != nil {
		return errors.Join(err, errors.New(s.Log()))
	}
	return nil
}

// keep plays the kubelet.
func (s *Sandbox) keep(ctx context.Context, srv *server) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if s.launch(ctx, srv) != nil {
			return
		}
		select {
		case <-srv.exited:
		case <-ctx.Done():
		}
	}, 200*time.Millisecond)
	srv.stop()
}

// balance plays a Service: each connection goes to a replica that is ready, chosen at random.
func (s *Sandbox) balance(ctx context.Context, listener net.Listener, address func(*Replica) string) {
	for {
		front, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer front.Close()
			for _, i := range rand.Perm(len(s.Replicas)) {
				if r := s.Replicas[i]; r.server.ready(ctx) {
					relay(front, address(r))
					return
				}
			}
		}()
	}
}

func relay(front net.Conn, address string) {
	back, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer back.Close()
		_, _ = io.Copy(back, front)
	}()
	_, _ = io.Copy(front, back)
}
