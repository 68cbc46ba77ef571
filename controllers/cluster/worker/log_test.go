package worker

import (
	"net/http"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var somePod = client.ObjectKey{Namespace: "team", Name: "pod"}

func TestALogThatNobodyReadsFillsOnlyItsBuffer(t *testing.T) {
	const buffer = 128 << 10
	sent := make(chan int, 1)
	config := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		response, total := http.NewResponseController(w), 0
		for piece := make([]byte, 16<<10); response.Flush() == nil; total += len(piece) {
			if total >= buffer {
				_ = response.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
			}
			if _, err := w.Write(piece); err != nil {
				break
			}
		}
		sent <- total
	})
	conn, err := Open(t.Context(), config, Options{QPS: 1, Burst: 1, Fence: rest.CopyConfig, StreamBuffer: buffer})
	if err != nil {
		t.Fatal(err)
	}
	log, err := conn.Log(t.Context(), somePod, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if total := <-sent; total != buffer {
		t.Errorf("the worker could send %d bytes, want %d", total, buffer)
	}
}

func TestARefusedLogRepeatsNothingOfTheAnswer(t *testing.T) {
	conn, err := Open(t.Context(), serve(t, echo(http.StatusForbidden)), Options{QPS: 1, Burst: 1, Fence: rest.CopyConfig})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Log(t.Context(), somePod, nil); !apierrors.IsForbidden(err) || strings.Contains(err.Error(), secret) {
		t.Errorf("got %v", err)
	}
}
