package sandbox

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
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
func (r *Replica) Kill() { r.server.kill() }

// AwaitReplicas returns once every replica is ready.
func (in *Installation) AwaitReplicas(ctx context.Context) error {
	return Await(ctx, "every replica to be ready", func(ctx context.Context) (bool, error) {
		return !slices.ContainsFunc(in.Replicas, func(r *Replica) bool { return !r.server.ready(ctx) }) && in.admits(ctx), nil
	})
}

func (in *Installation) startReplicas(ctx context.Context) error {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var keepers sync.WaitGroup
	in.undo.add(func() {
		stop()
		keepers.Wait()
	})
	var listeners [2]net.Listener
	for i, address := range []*net.TCPAddr{in.server.pages, in.server.webhook} {
		listener, err := net.ListenTCP("tcp", address)
		if err != nil {
			return err
		}
		listeners[i], in.undo = listener, append(in.undo, listener.Close)
	}
	for range in.options.Replicas {
		srv, err := freePorts()
		if err != nil {
			return err
		}
		// Of a flag that is given twice, the last counts.
		srv.args = slices.Concat(in.server.args, srv.addressFlags(), []string{"--leader-elect=true"})
		in.Replicas = append(in.Replicas, &Replica{
			Pages: srv.pages.String(), Webhook: srv.webhook.String(), Health: srv.health.String(), Metrics: srv.metrics.String(), server: srv,
		})
	}
	in.Metrics = "http://" + in.Replicas[0].Metrics + "/metrics"
	go in.balance(running, listeners[0], func(r *Replica) string { return r.Pages })
	go in.balance(running, listeners[1], func(r *Replica) string { return r.Webhook })
	for _, r := range in.Replicas {
		keepers.Go(func() { in.keep(running, r.server) })
	}
	if err := in.AwaitReplicas(ctx); err != nil {
		return errors.Join(err, errors.New(in.Log()))
	}
	return nil
}

// keep plays the kubelet.
func (in *Installation) keep(ctx context.Context, srv *server) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if in.launch(ctx, srv) != nil {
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
func (in *Installation) balance(ctx context.Context, listener net.Listener, address func(*Replica) string) {
	for {
		front, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer front.Close()
			for _, i := range rand.Perm(len(in.Replicas)) {
				if r := in.Replicas[i]; r.server.ready(ctx) {
					relay(front, address(r), func(int) bool { return true })
					return
				}
			}
		}()
	}
}
