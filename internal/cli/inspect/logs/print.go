package logs

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// followInterval is the time between looks for new pods.
const followInterval = time.Second

// maxLineBytes is how much of a line is held. A longer one is written in pieces.
const maxLineBytes = 256 << 10

// Options are kubectl's.
type Options struct {
	// Container is empty for all.
	Container string
	Selector  labels.Selector
	// Follow also takes in pods that start later, until the Job ends.
	Follow, Previous, Timestamps bool
	// Tail is negative, and Since zero, for all lines.
	Tail  int64
	Since time.Duration
	// Prefix, if nil, is on from when there is more than one log.
	Prefix *bool
	// MaxFollowed bounds the logs that are followed at once.
	MaxFollowed int
}

// Print writes the logs to out. One that cannot be read is reported to notes and does not stop the
// others, but fails the call in the end.
func (s *Source) Print(ctx context.Context, opts Options, out, notes io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p := &printer{source: s, opts: opts, out: out, notes: notes, abort: cancel, seen: sets.New[run]()}
	err := p.printAll(ctx)
	if err != nil {
		cancel(err)
	}
	p.followers.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if failed := p.failed.Load(); failed > 0 {
		return fmt.Errorf("%d of %s could not be read", failed, inspect.Plural(p.seen.Len(), "log"))
	}
	return nil
}

type printer struct {
	source *Source
	opts   Options
	abort  context.CancelCauseFunc
	seen   sets.Set[run]

	followers        sync.WaitGroup
	followed, failed atomic.Int64
	several          atomic.Bool

	mu         sync.Mutex // keeps lines whole
	out, notes io.Writer
}

func (p *printer) printAll(ctx context.Context) error {
	ended := finished(p.source.job)
	for first := true; ; first = false {
		pods, err := p.source.reader.pods(ctx, p.opts.Selector)
		if !first && apierrors.IsTooManyRequests(err) && notify.Sleep(ctx.Done(), followInterval) {
			continue // The logs that are open need not end for this.
		}
		if err == nil && first {
			err = p.source.checkContainer(p.opts.Container, pods)
		}
		if err != nil {
			return err
		}
		logs, waiting := logsOf(pods, p.opts.Container, p.opts.Previous)
		for i := range logs {
			logs[i].whole = !first
		}
		if err := p.printNew(ctx, logs); err != nil {
			return err
		}

		last := ended || !p.opts.Follow
		switch {
		case last && p.seen.Len() == 0:
			return p.source.whyNone(p.opts, waiting, ended)
		case first && len(waiting) > 0:
			p.note("No log yet from %s.", inspect.Some(waiting))
		case first && p.seen.Len() == 0:
			p.note("Waiting for a pod on %s.", p.source.where)
		}
		if last || !notify.Sleep(ctx.Done(), followInterval) {
			return nil
		}
		// Asked before the pods are listed, so that the last list lacks none.
		if ended, err = p.source.ended(ctx); err != nil {
			return err
		}
	}
}

// printNew prints one log after another, but leaves those that are followed to goroutines.
func (p *printer) printNew(ctx context.Context, logs []log) error {
	var fresh []log
	followed := p.followed.Load()
	for _, l := range logs {
		if !p.seen.Has(l.run) {
			p.seen.Insert(l.run)
			if l.growing = l.growing && p.opts.Follow; l.growing {
				followed++
			}
			fresh = append(fresh, l)
		}
	}
	if followed > int64(p.opts.MaxFollowed) {
		return fmt.Errorf("that would follow %d logs at once: raise --max-log-requests from %d, or choose fewer with --selector or --container", followed, p.opts.MaxFollowed)
	}
	p.several.Store(p.seen.Len() > 1)
	for _, l := range fresh {
		if !l.growing {
			p.print(ctx, l)
			continue
		}
		p.followed.Add(1)
		p.followers.Go(func() {
			defer p.followed.Add(-1)
			p.print(ctx, l)
		})
	}
	return nil
}

func (p *printer) print(ctx context.Context, l log) {
	if err := p.stream(ctx, l); err != nil && ctx.Err() == nil {
		p.failed.Add(1)
		p.note("Cannot read the log of %s: %v", l.run, err)
	}
}

func (p *printer) stream(ctx context.Context, l log) error {
	request := &corev1.PodLogOptions{Container: l.container, Follow: l.growing, Previous: p.opts.Previous, Timestamps: p.opts.Timestamps}
	if p.opts.Tail >= 0 && !l.whole {
		request.TailLines = &p.opts.Tail
	}
	if p.opts.Since > 0 {
		request.SinceSeconds = new(int64(math.Ceil(p.opts.Since.Seconds())))
	}
	body, err := p.source.reader.open(ctx, l.pod, request)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := bufio.NewReaderSize(body, maxLineBytes); ; {
		line, err := lines.ReadSlice('\n')
		cut := errors.Is(err, bufio.ErrBufferFull)
		if len(line) > 0 {
			p.write(l.run, line, cut)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !cut {
			return err
		}
	}
}

// write passes a line on as it is, as kubectl does. cut means that more of it follows.
func (p *printer) write(from run, line []byte, cut bool) {
	prefixed := p.several.Load()
	if (prefixed || p.opts.Follow && !cut) && line[len(line)-1] != '\n' { // Another log may come next.
		line = append(slices.Clip(line), '\n')
	}
	if p.opts.Prefix != nil {
		prefixed = *p.opts.Prefix
	}
	if prefixed {
		line = fmt.Appendf(nil, "[%s] %s", from, line)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, err := p.out.Write(line); err != nil {
		p.abort(err)
	}
}

func (p *printer) note(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintln(p.notes, inspect.Plain(fmt.Sprintf(format, args...)))
}
