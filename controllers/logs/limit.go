package logs

import (
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// limit bounds the requests of one kind that are under way, for each namespace and in all.
type limit struct {
	// plural is for messages.
	plural              string
	perNamespace, inAll int
	// retrySeconds, unless zero, has clients try again by themselves.
	retrySeconds int

	mu    sync.Mutex // guards the fields below
	open  map[string]int
	total int
}

// enter never waits. Call leave once, when the request has ended.
func (l *limit) enter(namespace string) (leave func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.open[namespace] >= l.perNamespace:
		return nil, l.refuse("namespace %q has %d %s open through the hub, which is its limit", namespace, l.perNamespace, l.plural)
	case l.total >= l.inAll:
		return nil, l.refuse("the fleet's replica has %d %s open, which is its limit", l.inAll, l.plural)
	}
	if l.open == nil {
		l.open = map[string]int{}
	}
	l.open[namespace]++
	l.total++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.total--
		if l.open[namespace]--; l.open[namespace] == 0 {
			delete(l.open, namespace)
		}
	}, nil
}

func (l *limit) refuse(format string, args ...any) error {
	return apierrors.NewTooManyRequests(fmt.Sprintf(format, args...)+": try again when some have ended", l.retrySeconds)
}
