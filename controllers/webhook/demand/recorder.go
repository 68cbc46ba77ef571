package demand

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// +kubebuilder:rbac:groups="",namespace=shardfleet-system,resources=configmaps,resourceNames=shardfleet-demands,verbs=get;update

// pacer spaces writes by their size.
type pacer struct{ paidUntil time.Time }

// pause returns how long to wait after writing size bytes.
func (p *pacer) pause(size int, now time.Time) time.Duration {
	const perByte = time.Second / bytesPerSecond
	owed := min(max(p.paidUntil.Sub(now), -burstBytes*perByte)+time.Duration(size)*perByte, maxPause)
	p.paidUntil = now.Add(owed)
	return max(owed, 0)
}

// Recorder posts the demands of all a replica's requests together.
type Recorder struct {
	reader client.Reader
	writer client.Writer
	notice client.ObjectKey
	now    func() time.Time
	wake   notify.Signal

	mu      sync.Mutex // guards pending
	pending []*posting
}

// posting is one request's demands. The recorder sets placed before it closes done.
type posting struct {
	demands []demand
	expires time.Time
	placed  []notices.Demand
	done    chan struct{}
}

// NewRecorder takes an uncached reader and an unfenced writer: the notice belongs to no key.
func NewRecorder(reader client.Reader, writer client.Writer, fleetNamespace string, now func() time.Time) *Recorder {
	return &Recorder{
		reader: reader, writer: writer, now: now, wake: notify.New(),
		notice: client.ObjectKey{Namespace: fleetNamespace, Name: notices.DemandsName},
	}
}

// post returns the demands with the needs that their places in the queue give them. If they cannot be
// posted it returns them as they are, and the request is judged as if it were alone.
func (r *Recorder) post(ctx context.Context, demands []demand) []notices.Demand {
	p := &posting{demands: demands, expires: time.Now().Add(postTimeout), done: make(chan struct{})}
	r.requeue(nil, p)
	ctx, cancel := context.WithDeadline(ctx, p.expires)
	defer cancel()
	select {
	case <-p.done:
		if p.placed != nil {
			return p.placed
		}
	case <-ctx.Done():
	}
	alone := make([]notices.Demand, len(demands))
	for i, d := range demands {
		alone[i] = d.Demand
	}
	return alone
}

func (r *Recorder) requeue(front []*posting, back ...*posting) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = slices.DeleteFunc(slices.Concat(front, r.pending, back), func(p *posting) bool { return time.Now().After(p.expires) })
	r.wake.Raise()
}

// Start writes until ctx ends.
func (r *Recorder) Start(ctx context.Context) error {
	var pace pacer
	for r.wake.Wait(ctx.Done()) {
		r.mu.Lock()
		batch := r.pending
		r.pending = nil
		r.mu.Unlock()

		size, err := r.write(ctx, batch)
		if apierrors.IsConflict(err) {
			r.requeue(batch)
		} else {
			if err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot post demands for quota", "configMap", r.notice, "requests", len(batch))
			}
			for _, p := range batch {
				close(p.done)
			}
		}
		notify.Sleep(ctx.Done(), max(wait.Jitter(writeInterval, 1), pace.pause(size, time.Now())))
	}
	return nil
}

// write returns how many bytes it stored.
func (r *Recorder) write(ctx context.Context, batch []*posting) (size int, err error) {
	if len(batch) == 0 {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	var notice corev1.ConfigMap
	if err := r.reader.Get(ctx, r.notice, &notice); err != nil {
		return 0, err
	}
	var q queue
	if json.Unmarshal([]byte(notice.Data[notices.DataKey]), &q) != nil {
		q = nil
	}
	now := r.now().UTC()
	q.expire(now)
	for _, p := range batch {
		p.placed = make([]notices.Demand, len(p.demands))
		for i, d := range p.demands {
			p.placed[i] = q.place(d, now)
		}
	}
	text, err := json.Marshal(q)
	if err != nil || string(text) == notice.Data[notices.DataKey] {
		return 0, err
	}
	notice.Data = map[string]string{notices.DataKey: string(text)}
	if err := r.writer.Update(ctx, &notice); err != nil {
		return 0, err
	}
	return len(text), nil
}
