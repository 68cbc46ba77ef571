// Package bench measures real replicas on real API servers, beside MultiKueue and beside a bare client.
// docs/internals/performance.md has the method and the figures.
package bench
