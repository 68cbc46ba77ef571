// Package notify wakes loops that act on the latest state and need not see every change.
package notify

import "time"

// Signal remembers that something changed until one receiver takes note.
type Signal chan struct{}

// New returns a Signal that is not raised.
func New() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait waits until s is raised, and reports false if done was closed first.
func (s Signal) Wait(done <-chan struct{}) bool { return s.WaitOr(done, nil) }

// WaitOr is [Signal.Wait] that also ends when due receives.
func (s Signal) WaitOr(done <-chan struct{}, due <-chan time.Time) bool {
	select {
	case <-done:
		return false
	case <-s:
	case <-due:
	}
	return true
}

// Sleep waits for d, and reports false if done was closed first.
func Sleep(done <-chan struct{}, d time.Duration) bool {
	return Signal(nil).WaitOr(done, time.After(d))
}
