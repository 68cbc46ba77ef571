// Package operators runs each kind of job with its real CRDs, webhooks and operator, on a hub and on a worker.
package operators
