package worker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

var errNotKubernetes = errors.New("the answer is not that of a Kubernetes API server")

// Error is why a worker cannot be used, in the terms of a RemoteCluster's Active condition.
type Error struct {
	Reason  string
	Message string
}

func (e *Error) Error() string { return e.Message }

// Explain describes the error of an attempt to do something on a worker, such as "list Jobs".
//
// The message never repeats the error. That keeps out credentials, which a proxy may echo, and port
// numbers, which would make every attempt a change of status.
func Explain(action string, err error) *Error {
	reason, cause := classify(err)
	return &Error{Reason: reason, Message: fmt.Sprintf("cannot %s on the worker: %s", action, cause)}
}

func classify(err error) (reason, cause string) {
	if excess, ok := errors.AsType[excessError](err); ok {
		return v1alpha1.ReasonAnswerTooLarge, excess.Error()
	}
	switch {
	case errors.Is(err, errPlugin):
		return v1alpha1.ReasonBadKubeConfig, errPlugin.Error()
	case apierrors.IsUnauthorized(err):
		return v1alpha1.ReasonCredentialsRefused, "it does not accept the credentials; run shardfleet join again, or renew them in the kubeconfig"
	case strings.Contains(tlsAlert(err), "certificate"):
		return v1alpha1.ReasonCredentialsRefused, "it does not accept the client certificate; renew it in the kubeconfig"
	case apierrors.IsForbidden(err):
		return v1alpha1.ReasonPermissionDenied, "forbidden; run shardfleet join again, or bind the kubeconfig's user to the ClusterRole shardfleet-worker"
	}
	cause = networkCause(err)
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "proxyconnect" || op.Op == "socks connect") {
		cause = "connecting through the proxy: " + cause
	}
	return v1alpha1.ReasonUnreachable, cause
}

// tlsAlert returns the text of the alert that the other end sent, if any. crypto/tls does not export its type.
func tlsAlert(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return op.Err.Error()
	}
	return ""
}

func networkCause(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := int(status.Status().Code)
		return strings.TrimSpace(fmt.Sprintf("it answers HTTP %d %s", code, http.StatusText(code)))
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	netErr, isNetErr := errors.AsType[net.Error](err)
	switch {
	case is[x509.HostnameError](err):
		return "its certificate is for another name; check server and tls-server-name in the kubeconfig"
	case is[x509.CertificateInvalidError](err):
		return "its certificate has expired or is otherwise invalid"
	case is[*tls.CertificateVerificationError](err):
		return "its certificate is not signed by the kubeconfig's certificate authority"
	case is[tls.RecordHeaderError](err), errors.Is(err, http.ErrSchemeMismatch):
		return "it does not speak TLS"
	case tlsAlert(err) != "":
		return "it refuses the TLS handshake"
	case is[*net.DNSError](err):
		return "the host name does not resolve"
	case errors.Is(err, context.DeadlineExceeded), isNetErr && netErr.Timeout():
		return "no answer in time"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the connection was closed"
	case strings.HasSuffix(err.Error(), http.StatusText(http.StatusProxyAuthRequired)):
		return "the proxy does not accept the credentials in proxy-url"
	case isNetErr:
		return "the connection failed"
	default:
		return errNotKubernetes.Error()
	}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
