package logs

import "fmt"

// Defaults for Options. A stream holds up to 160 KiB, so all of them hold 80 MiB.
const (
	DefaultStreams             = 512
	DefaultStreamsPerNamespace = 64
)

// Each list decodes one answer of a worker, which may be megabytes.
const (
	maxLists             = 32
	maxListsPerNamespace = 4
)

// Options limit what one replica serves.
type Options struct {
	// Streams is the most logs that are open at once, and StreamsPerNamespace the most for one namespace.
	Streams, StreamsPerNamespace int
}

func (o Options) validate() error {
	if o.StreamsPerNamespace < 1 || o.StreamsPerNamespace > o.Streams {
		return fmt.Errorf("the limit on streams for a namespace (%d) must be from 1 to the limit on all streams (%d)", o.StreamsPerNamespace, o.Streams)
	}
	return nil
}
