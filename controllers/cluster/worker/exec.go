package worker

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/yaml"
)

// client-go runs an exec plugin with no deadline, under a lock that the whole process shares for that
// kubeconfig, so one hang would lose the worker until a restart. It also logs malformed output.

const pluginTimeout = time.Minute

// PluginCache keeps what one kubeconfig's exec plugin last gave. A run outlasts the connection that
// began it, so a plugin that is slower than a probe serves the next one. The zero value is empty.
type PluginCache struct {
	// timeout stands in for pluginTimeout in tests.
	timeout time.Duration

	mu   sync.Mutex // guards last
	last *pluginRun
}

// pluginRun is one run of a plugin. Its other fields are set when done is closed.
type pluginRun struct {
	done        chan struct{}
	token       string
	certificate *tls.Certificate
	expiry      *metav1.Time
	// spent is set if the run failed, or the worker has refused what it gave.
	spent atomic.Bool
}

// execPlugin gives one connection its credentials.
type execPlugin struct {
	config *clientcmdapi.ExecConfig
	// info is the ExecCredential that the plugin is given.
	info    []byte
	cache   *PluginCache
	sockets *connrotation.Dialer
	// presented is the certificate for new handshakes.
	presented atomic.Pointer[tls.Certificate]
}

// transportFor is [rest.TransportFor] with the fleet's own way of running an exec plugin.
func transportFor(config *rest.Config, cache *PluginCache) (http.RoundTripper, error) {
	config = rest.CopyConfig(config)
	if config.ExecProvider == nil {
		return rest.TransportFor(config)
	}
	info, err := execInfo(config)
	if err != nil {
		return nil, err
	}
	p := &execPlugin{config: config.ExecProvider, info: info, cache: cmp.Or(cache, &PluginCache{}), sockets: connrotation.NewDialer(config.Dial)}
	config.ExecProvider, config.Dial = nil, p.sockets.DialContext
	settings, err := config.TransportConfig()
	if err != nil {
		return nil, err
	}
	// As with kubectl, credentials in the kubeconfig come before a plugin's.
	if !settings.HasTokenAuth() && !settings.HasBasicAuth() && !settings.HasCertAuth() {
		settings.TLS.GetCertHolder = &transport.GetCertHolder{GetCert: func() (*tls.Certificate, error) { return p.presented.Load(), nil }}
		settings.Wrap(func(next http.RoundTripper) http.RoundTripper { return authenticated{p, next} })
	}
	return transport.New(settings)
}

// execInfo serves both versions of the plugins' API, which have the same fields.
func execInfo(config *rest.Config) ([]byte, error) {
	info := authenticationv1.ExecCredential{TypeMeta: metav1.TypeMeta{APIVersion: config.ExecProvider.APIVersion, Kind: "ExecCredential"}}
	if config.ExecProvider.ProvideClusterInfo {
		cluster, err := rest.ConfigToExecCluster(config)
		if err != nil {
			return nil, err
		}
		info.Spec.Cluster = &authenticationv1.Cluster{}
		if err := authenticationv1.Convert_clientauthentication_Cluster_To_v1_Cluster(cluster, info.Spec.Cluster, nil); err != nil {
			return nil, err
		}
	}
	return json.Marshal(info)
}

type authenticated struct {
	*execPlugin
	next http.RoundTripper
}

func (a authenticated) RoundTrip(req *http.Request) (*http.Response, error) {
	run := a.latest()
	select {
	case <-req.Context().Done():
		return nil, errPlugin
	case <-run.done:
	}
	if run.token == "" && run.certificate == nil {
		return nil, errPlugin
	}
	if before := a.presented.Swap(run.certificate); before != nil && (run.certificate == nil || !before.Leaf.Equal(run.certificate.Leaf)) {
		a.sockets.CloseAll() // An open socket would go on with the old certificate.
	}
	if run.token != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+run.token)
	}
	response, err := a.next.RoundTrip(req)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		run.spent.Store(true)
	}
	return response, err
}

// latest returns the last run, or starts one if that has ended and is of no more use.
func (p *execPlugin) latest() *pluginRun {
	p.cache.mu.Lock()
	defer p.cache.mu.Unlock()
	if last := p.cache.last; last != nil {
		select {
		case <-last.done:
			if !last.spent.Load() && (last.expiry == nil || time.Now().Before(last.expiry.Time)) {
				return last
			}
		default:
			return last
		}
	}
	run := &pluginRun{done: make(chan struct{})}
	p.cache.last = run
	go func() {
		defer close(run.done)
		run.spent.Store(!p.fill(run))
	}()
	return run
}

// fill runs the plugin. It gives no reason for a failure, which could quote a credential.
func (p *execPlugin) fill(run *pluginRun) bool {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(p.cache.timeout, pluginTimeout))
	defer cancel()
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, p.config.Command, p.config.Args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = os.Environ(), &output, os.Stderr, time.Second
	for _, variable := range p.config.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	cmd.Env = append(cmd.Env, "KUBERNETES_EXEC_INFO="+string(p.info))
	cancelWithChildren(cmd)

	var answer authenticationv1.ExecCredential
	if cmd.Run() != nil || yaml.Unmarshal(output.Bytes(), &answer) != nil || answer.APIVersion != p.config.APIVersion || answer.Status == nil {
		return false
	}
	if status := answer.Status; status.ClientCertificateData != "" || status.ClientKeyData != "" {
		certificate, err := tls.X509KeyPair([]byte(status.ClientCertificateData), []byte(status.ClientKeyData))
		if err != nil {
			return false
		}
		run.certificate = &certificate
	}
	run.token, run.expiry = answer.Status.Token, answer.Status.ExpirationTimestamp
	return run.token != "" || run.certificate != nil
}
