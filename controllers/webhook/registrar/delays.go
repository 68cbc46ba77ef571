package registrar

import "time"

const (
	// probeGrace is how long a probe may fail unreported, while the API server loads a new configuration.
	probeGrace = 5 * time.Second
	// recheckIssued is how often another issuer's certificate is checked, since it can expire or become valid with no event.
	recheckIssued = time.Minute
	// recheckReplicas trades lists of Leases for how soon a token is required once every replica accepts one.
	recheckReplicas = 2 * time.Second
)
