package attempt

import "time"

const (
	// No event announces what these wait for, so each trades requests to a worker against noticing late: poll
	// for a copy, stoppingPoll for pods that are being stopped, and stayingPoll for pods that are not.
	poll         = 500 * time.Millisecond
	stoppingPoll = time.Second
	stayingPoll  = 5 * time.Second
	// A copy that is not ready is diagnosed ever less often between these, trading a fresh reason against lists.
	firstDiagnosis    = 5 * time.Second
	maxDiagnosisDelay = 2 * time.Minute
	// busyDiagnosis replaces the first in a burst, which makes starts slow and which diagnoses would slow further.
	busyDiagnosis = 30 * time.Second
	// logsGrace is how long past a Job's run time its pods may take to end and keep their logs. It covers the
	// default grace period. Longer lets a controller that replaces them hold the room.
	logsGrace = 40 * time.Second
	// Pods that find no node for unscheduledGrace send their Job back, or are reported. Shorter would give up on a
	// scheduler that is about to try again. partialGangGrace applies while the Job's other pods keep devices idle.
	unscheduledGrace = 5 * time.Second
	partialGangGrace = 2 * time.Second
	// noRoomRest keeps a Job from a worker that had no room until the worker's offer has had time to say so.
	noRoomRest = 2 * time.Second
	// patience is how long a passing fault is waited out. Longer keeps the Job from a worker that would take it.
	patience = 30 * time.Second
	// A Job that every worker has declined rests for a tenth of its age, between one backoff and maxRests of them.
	restsPerAge = 10
	maxRests    = 6
)
