package fleet

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// As for a kubelet, a replica is unready after several probes in a row have failed.
const (
	probeInterval = 500 * time.Millisecond
	probeTimeout  = 2 * time.Second
	probeFailures = 2
)

// balancer stands in for the webhooks' Service. It passes each connection to a ready replica, and
// drops it if that replica stops being ready.
type balancer struct {
	listener net.Listener
	replicas func() []*Replica
	stop     context.CancelFunc
	wg       sync.WaitGroup
}

func startBalancer(replicas func() []*Replica) (*balancer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	b := &balancer{listener: listener, replicas: replicas, stop: stop}
	b.wg.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			b.wg.Go(func() { b.serve(ctx, conn) })
		}
	})
	return b, nil
}

func (b *balancer) url() string { return "https://" + b.listener.Addr().String() }

func (b *balancer) close() {
	b.stop()
	_ = b.listener.Close()
	b.wg.Wait()
}

func (b *balancer) serve(ctx context.Context, caller net.Conn) {
	defer caller.Close()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	replica, server := b.connect(ctx)
	if server == nil {
		return
	}
	defer server.Close()
	b.wg.Go(func() { _, _ = io.Copy(server, caller); hangUp() })
	b.wg.Go(func() { _, _ = io.Copy(caller, server); hangUp() })

	for failures := 0; failures < probeFailures && notify.Sleep(ctx.Done(), probeInterval); {
		if failures++; answersReady(ctx, replica) {
			failures = 0
		}
	}
}

// connect takes the first replica to say that it is ready, so a paused one delays nothing.
func (b *balancer) connect(ctx context.Context) (*Replica, net.Conn) {
	replicas := b.replicas()
	rand.Shuffle(len(replicas), func(i, j int) { replicas[i], replicas[j] = replicas[j], replicas[i] })
	answers := make(chan *Replica, len(replicas))
	for _, r := range replicas {
		b.wg.Go(func() {
			if answersReady(ctx, r) {
				answers <- r
			} else {
				answers <- nil
			}
		})
	}
	for range replicas {
		if r := <-answers; r != nil {
			if conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.WebhookAddr); err == nil {
				return r, conn
			}
		}
	}
	return nil, nil
}

func answersReady(ctx context.Context, r *Replica) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return r.Ready(ctx) == nil
}
