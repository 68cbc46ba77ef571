package worker

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// Limits on one answer, or one event of a watch. Bytes alone would not do: three of them can decode to
// a struct of a kilobyte.
const (
	maxHeaderBytes = 256 << 10
	maxAnswerBytes = 8 << 20
	maxValues      = 200_000
	maxElements    = 10_000
	maxDepth       = 200
)

// excessError says which limit a worker has passed. It repeats nothing that the worker sent.
type excessError string

func (e excessError) Error() string { return string(e) }

// Excess is a time when the worker sent too much.
type Excess struct {
	Time    time.Time
	Message string
}

// LastExcess returns the latest on this connection, or nil.
func (c *Connection) LastExcess() *Excess { return c.lastExcess.Load() }

func (c *Connection) noteExcess(action string, err error) {
	c.lastExcess.Store(&Excess{time.Now(), Explain(action, err).Message})
}

// limitBuffers must wrap the transport itself, which is this connection's own as it has its own dialer.
func (o Options) limitBuffers(next http.RoundTripper) http.RoundTripper {
	for inner := next; ; {
		switch t := inner.(type) {
		case *http.Transport:
			t.MaxResponseHeaderBytes = maxHeaderBytes
			if o.StreamBuffer > 0 {
				t.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: o.StreamBuffer}
			}
			return next
		case utilnet.RoundTripperWrapper:
			inner = t.WrappedRoundTripper()
		default:
			return next // Go's own limit of 10 MiB holds.
		}
	}
}

// bounded cuts an answer short, after any decompression and before it is decoded. It admits only JSON,
// whose cost can be told without a schema.
type bounded struct {
	next       http.RoundTripper
	noteExcess func(action string, err error)
}

// mayRetrySmaller is the key of a context whose answer is not the worker's fault if it is too large.
type mayRetrySmaller struct{}

func (b bounded) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	accepted := slices.DeleteFunc(strings.Split(req.Header.Get("Accept"), ","), func(offer string) bool { return !strings.Contains(offer, "json") })
	req.Header.Set("Accept", strings.Join(append(accepted, "application/json"), ","))
	exceeded := func(err error) {
		if req.Context().Value(mayRetrySmaller{}) == nil {
			b.noteExcess("read "+req.URL.Path, err)
		}
	}

	response, err := b.next.RoundTrip(req)
	if err != nil {
		// Neither HTTP/1 nor HTTP/2 exports this error.
		if text := err.Error(); strings.Contains(text, "response headers exceeded") || strings.Contains(text, "response header list larger") {
			err = excessError(fmt.Sprintf("its answer has over %d KiB of headers", maxHeaderBytes>>10))
			exceeded(err)
		}
		return nil, err
	}
	if media, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); media != "application/json" && !strings.HasPrefix(media, "text/") {
		response.Header.Set("Content-Type", "application/octet-stream")
	}
	stream := response.StatusCode == http.StatusOK && req.URL.Query().Get("watch") == "true"
	response.Body = &amountFilter{ReadCloser: &meter{ReadCloser: response.Body, stream: stream, exceeded: exceeded}}
	return response, nil
}

// meter follows just enough of JSON to count what decoding it would allocate.
type meter struct {
	io.ReadCloser
	// stream means that each top-level value is decoded, and counted, by itself.
	stream   bool
	exceeded func(error)

	bytes, values    int
	quoted, escaping bool
	// open holds the number of commas so far in each open array, and -1 for each open object.
	open []int
	err  error
}

func (m *meter) Read(p []byte) (int, error) {
	if m.err != nil {
		return 0, m.err
	}
	n, err := m.ReadCloser.Read(p)
	for i, c := range p[:n] {
		if m.err = m.count(c); m.err != nil {
			m.exceeded(m.err)
			return i, m.err
		}
	}
	return n, err
}

func (m *meter) count(c byte) error {
	if m.bytes++; m.bytes > maxAnswerBytes {
		return excessError(fmt.Sprintf("its answer has over %d MiB", maxAnswerBytes>>20))
	}
	last := len(m.open) - 1
	switch {
	case m.quoted:
		m.quoted, m.escaping = m.escaping || c != '"', !m.escaping && c == '\\'
		return nil
	case c == '"':
		m.quoted = true
	case c == '{':
		m.open, m.values = append(m.open, -1), m.values+1
	case c == '[':
		m.open, m.values = append(m.open, 0), m.values+1
	case last < 0:
	case c == ',' && m.open[last] >= 0:
		if m.open[last]++; m.open[last] >= maxElements {
			return excessError(fmt.Sprintf("its answer has an array of over %d elements", maxElements))
		}
		m.values++
	case c == ',':
		m.values++
	case c == '}' || c == ']':
		if m.open = m.open[:last]; last == 0 && m.stream {
			m.bytes, m.values = 0, 0
		}
	}
	if len(m.open) > maxDepth {
		return excessError(fmt.Sprintf("its answer is nested over %d deep", maxDepth))
	} else if m.values > maxValues {
		return excessError(fmt.Sprintf("its answer has over %d values", maxValues))
	}
	return nil
}
