package webhook

import (
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// authenticatingServer serves hooks that write. It reads nothing from a caller that lacks the token
// which ends their registered paths.
type authenticatingServer struct {
	webhook.Server
	accepts func(token string) bool
}

func (s authenticatingServer) Register(path string, hook http.Handler) {
	checked := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !s.accepts(req.PathValue("token")) {
			http.Error(w, "only the API server may call this webhook", http.StatusForbidden)
			return
		}
		hook.ServeHTTP(w, req)
	})
	// Logs and metrics show the pattern, and so never the token.
	s.Server.Register(path+"/{token}", checked)
	s.Server.Register(path, checked)
}
