// Package audit judges a fleet by what the API servers logged, and not by the replicas' own word.
//
// All logs must come from one machine, as their timestamps are compared.
package audit

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/shard"
)

// Evidence is what there is to judge.
type Evidence struct {
	// Requests is every request that a replica made for a resource, in order of arrival.
	Requests []Request
	// Taken is when the logs were read.
	Taken time.Time

	// Copies names, for a hub Job, the workers on which the test put a copy of it.
	Copies map[types.NamespacedName][]string
	// Configs names, for a config type ("resource.group"), the CustomConfigs that the test made for it.
	Configs map[string][]string
	// Resumed says when a replica that the test froze ran again. Until then it could close no watch.
	Resumed map[string]time.Time

	// operatorNamespace is set by CollectOperator.
	operatorNamespace string
	// workers and queues are filled by placements.
	workers, queues map[types.NamespacedName][]shard.Key
	// cohorts is filled by cohortsByQueue.
	cohorts map[string][]shard.Key
}

// A Request is one call to an API server.
type Request struct {
	// Replica made the request. It is empty if the server could not tell which one did.
	Replica string
	// Worker received the request. It is empty for the hub.
	Worker string
	// Credential is the ID of the token that it carried.
	Credential string
	// ForLogs is set if its user agent says that it serves a user's request for logs.
	ForLogs bool

	Verb, Resource, Subresource, Namespace, Name string
	Query                                        url.Values
	// Body is the object sent or stored, if the audit policy records it.
	Body json.RawMessage

	// Start is when the request arrived. End is zero for a watch that is still open.
	Start, End time.Time
	Code       int
}

func (r Request) String() string {
	query, _ := url.QueryUnescape(r.Query.Encode())
	return fmt.Sprintf("%s %s on %s: %s %s %s/%s %.120s (%d)", r.Start.Format("15:04:05.000"),
		r.Replica, cmp.Or(r.Worker, "the hub"), r.Verb, r.Resource, r.Namespace, r.Name, query, r.Code)
}

// IsWrite reports whether the request tried to change something.
func (r Request) IsWrite() bool { return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" }

func (r Request) succeeded() bool { return r.Code/100 == 2 }

// inDoubt reports whether a write may have been stored although its sender was not told so.
func (r Request) inDoubt() bool { return r.Code >= http.StatusInternalServerError }

// Collect reads the audit logs of a fleet whose RemoteClusters are named as its workers.
func Collect(f *fleet.Fleet) (*Evidence, error) {
	e := &Evidence{Taken: time.Now()}
	for _, worker := range f.Workers {
		// Replicas share a worker's credential, so here they are known only by their user agent.
		if err := e.read(worker.AuditLog, worker.Name, byUserAgent); err != nil {
			return nil, err
		}
	}
	// The hub comes last, so that it has the ShardMap behind every request read so far.
	replicas := map[string]string{}
	for _, r := range f.Replicas() {
		replicas[r.Credential] = r.Name
	}
	if err := e.read(f.Hub.AuditLog, "", func(event *auditv1.Event) string { return replicas[credentialOf(event)] }); err != nil {
		return nil, err
	}
	slices.SortStableFunc(e.Requests, func(a, b Request) int { return a.Start.Compare(b.Start) })
	return e, nil
}

func credentialOf(event *auditv1.Event) string {
	for _, id := range event.User.Extra["authentication.kubernetes.io/credential-id"] {
		return id
	}
	return ""
}

var userAgent = regexp.MustCompile(`^shardfleet/\S+ \((\S+)\)`)

func byUserAgent(event *auditv1.Event) string {
	if match := userAgent.FindStringSubmatch(event.UserAgent); match != nil {
		return match[1]
	}
	return ""
}

func (e *Evidence) read(path, worker string, identify func(*auditv1.Event) string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// A watch is logged twice, as it starts and as it ends.
	seen := map[types.UID]int{}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil // Anything before EOF is a line that is still being written.
		} else if err != nil {
			return err
		}
		var event auditv1.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if event.ObjectRef == nil {
			continue // discovery
		}
		r, err := toRequest(&event)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		r.Replica, r.Worker = identify(&event), worker
		if i, again := seen[event.AuditID]; again {
			e.Requests[i] = r
			continue
		}
		seen[event.AuditID] = len(e.Requests)
		e.Requests = append(e.Requests, r)
	}
}

func toRequest(event *auditv1.Event) (Request, error) {
	uri, err := url.ParseRequestURI(event.RequestURI)
	if err != nil {
		return Request{}, err
	}
	r := Request{
		Credential:  credentialOf(event),
		ForLogs:     strings.HasSuffix(event.UserAgent, ") logs"),
		Verb:        event.Verb,
		Subresource: event.ObjectRef.Subresource,
		Resource:    event.ObjectRef.Resource,
		Namespace:   event.ObjectRef.Namespace,
		Name:        event.ObjectRef.Name,
		Query:       uri.Query(),
		Start:       event.RequestReceivedTimestamp.Time,
	}
	if event.Stage != auditv1.StageResponseStarted {
		r.End = event.StageTimestamp.Time
	}
	if event.ResponseStatus != nil {
		r.Code = int(event.ResponseStatus.Code)
	}
	if r.succeeded() && event.ResponseObject != nil {
		r.Body = event.ResponseObject.Raw
	} else if event.RequestObject != nil {
		r.Body = event.RequestObject.Raw
	}
	return r, nil
}

// Between returns the requests that arrived in a period.
func (e *Evidence) Between(from, to time.Time) []Request {
	return slices.DeleteFunc(slices.Clone(e.Requests), func(r Request) bool { return r.Start.Before(from) || r.Start.After(to) })
}
