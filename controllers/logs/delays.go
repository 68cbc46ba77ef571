package logs

import "time"

const (
	// decisionMemory trades reviews on the hub against how long a revoked right still works here. The API
	// server makes its own check of every request.
	decisionMemory = 10 * time.Second
	// lookupTimeout bounds a list, and all that comes before a log is opened. It is under the minute after
	// which the API server would answer without saying why.
	lookupTimeout = 20 * time.Second
	// listRetrySeconds is when to ask for a list again. Lists are short, so their places come free soon.
	listRetrySeconds = 1
)
