package controlplane

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/klog/v2"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
)

// ServiceAddress returns the address of the Service "kubernetes" in every cluster.
func ServiceAddress() netip.Addr { return serviceRange.Addr().Next() }

var serviceRange = netip.MustParsePrefix("10.96.0.0/16")

// Options says what a cluster runs. The zero value is an API server and the controller that gives each
// namespace its default service account. With no nodes, a pod's status is left to the caller.
type Options struct {
	// Address, if set, is where real pods reach the API server, inside a network namespace. The server
	// listens there instead of on loopback.
	Address netip.Addr
	// APIServerFlags are added to kube-apiserver's.
	APIServerFlags []string
	// AuditPolicy is an audit.k8s.io/v1 Policy. Without one there is no audit log.
	AuditPolicy []byte
	// Controllers are those that kube-controller-manager runs beside the one for service accounts.
	Controllers []string
	// ControllerManagerFlags are added to kube-controller-manager's.
	ControllerManagerFlags []string
	// Nodes is how many nodes KWOK plays. If there are any, kube-scheduler runs too. Annotations tell
	// a pod when to end: see [RunFor].
	Nodes int
	// NodeSize adds to, or overrides, each node's 32 CPUs, 128Gi of memory and 110 pods.
	NodeSize corev1.ResourceList
	// NodeLabels are on every node, beside its hostname.
	NodeLabels map[string]string
}

// A Cluster is one API server and whatever acts on it.
type Cluster struct {
	Name string
	// Addr is the API server's host and port.
	Addr string
	// Cert and Key, in PEM, are what the API server serves with. Cert includes its CA, and is good
	// for any port of that host, so a proxy can stand in for the server.
	Cert, Key []byte
	// AuditLog is the path of the audit log, which has one JSON event a line.
	AuditLog string

	// Config, Client and Clientset act as the administrator, with no cache and no rate limit. A pod
	// that they create in a new namespace waits for its default service account.
	Config    *rest.Config
	Client    client.WithWatch
	Clientset kubernetes.Interface

	// APIServer can be paused, or killed and then replaced by RestartAPIServer.
	APIServer *process.Process
	// ControllerManager can be paused.
	ControllerManager *process.Process

	group         *Group
	apiServerArgs []string
}

// StartCluster starts a cluster and waits until it can take pods.
func (g *Group) StartCluster(ctx context.Context, name string, opts Options) (*Cluster, error) {
	c := &Cluster{Name: name, group: g}
	if err := c.start(ctx, opts); err != nil {
		return nil, fmt.Errorf("cluster %s: %w", name, err)
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, opts Options) error {
	if err := c.configure(opts); err != nil {
		return err
	}
	if err := c.connect(); err != nil {
		return err
	}
	if err := c.RestartAPIServer(ctx); err != nil {
		return err
	}
	controllers, err := c.startControllerManager(ctx, opts)
	if err != nil {
		return err
	}
	if c.ControllerManager = controllers; opts.Nodes > 0 {
		if err := c.startNodes(ctx, opts); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return controllers.Await(ctx, "kube-controller-manager", func(ctx context.Context) error {
		_, err := c.Clientset.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, defaultAccount, metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) path(file string) string { return c.group.StatePath(c.Name + "-" + file) }

// configure chooses the API server's port and credentials, and writes the files that it reads.
func (c *Cluster) configure(opts Options) error {
	addr, err := c.group.Port()
	if err != nil {
		return err
	}
	host := cmp.Or(opts.Address, addr.Addr())
	c.Addr = netip.AddrPortFrom(host, addr.Port()).String()
	if c.Cert, c.Key, err = cert.GenerateSelfSignedCertKey(host.String(), []net.IP{ServiceAddress().AsSlice()}, []string{"localhost"}); err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	c.Config = &rest.Config{
		Host:            "https://" + c.Addr,
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: c.Cert},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
		WrapTransport:   awaitDefaultAccounts,
	}
	c.apiServerArgs = []string{
		"--bind-address=" + host.String(),
		"--advertise-address=" + host.String(),
		"--secure-port=" + strconv.Itoa(int(addr.Port())),
		"--etcd-servers=" + c.group.etcdURL,
		"--etcd-prefix=/" + c.Name,
		"--tls-cert-file=" + c.path("tls.crt"),
		"--tls-private-key-file=" + c.path("tls.key"),
		"--token-auth-file=" + c.path("tokens.csv"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path("signing.key"),
		"--service-account-signing-key-file=" + c.path("signing.key"),
		"--service-cluster-ip-range=" + serviceRange.String(),
	}
	if !opts.Address.IsValid() {
		c.apiServerArgs = append(c.apiServerArgs,
			"--endpoint-reconciler-type=none", // Endpoints may not name a loopback address.
			// Its taint waits for a controller that may not be running.
			"--disable-admission-plugins=TaintNodesByCondition",
		)
	}
	files := map[string][]byte{
		"tls.crt":     c.Cert,
		"tls.key":     c.Key,
		"signing.key": signingKey,
		"tokens.csv":  []byte(c.Config.BearerToken + ",admin,admin,system:masters\n"),
	}
	if err := c.configureAggregation(files); err != nil {
		return err
	}
	if opts.AuditPolicy != nil {
		c.AuditLog = c.group.logPath(c.Name + "-audit")
		files["audit.yaml"] = opts.AuditPolicy
		c.apiServerArgs = append(c.apiServerArgs,
			"--audit-policy-file="+c.path("audit.yaml"),
			"--audit-log-path="+c.AuditLog,
			"--audit-log-maxsize=10000", // megabytes: readers expect one file
		)
	}
	c.apiServerArgs = append(c.apiServerArgs, opts.APIServerFlags...)

	errs := []error{c.WriteAdminKubeconfig(c.path("admin.kubeconfig"))}
	for name, content := range files {
		errs = append(errs, os.WriteFile(c.path(name), content, 0o600))
	}
	return errors.Join(errs...)
}

func (c *Cluster) connect() (err error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiregistrationv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	if c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme, Log: klog.Background()}); err != nil {
		return err
	}
	c.Clientset, err = kubernetes.NewForConfig(c.Config)
	return err
}

// RestartAPIServer kills the API server if it is running, starts another on the same port and data,
// and waits until that is ready.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	if c.APIServer != nil {
		c.APIServer.Kill()
	}
	server, err := c.group.run(ctx, binaries.APIServer, c.Name+"-apiserver", c.apiServerArgs...)
	if err != nil {
		return err
	}
	c.APIServer = server
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return server.Await(ctx, "kube-apiserver", func(ctx context.Context) error {
		if err := c.Clientset.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		// Readiness does not wait for the built-in namespaces, and this one is made last.
		_, err := c.Clientset.CoreV1().Namespaces().Get(ctx, corev1.NamespaceNodeLease, metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) startControllerManager(ctx context.Context, opts Options) (*process.Process, error) {
	return c.group.run(ctx, binaries.ControllerManager, c.Name+"-controller-manager", append([]string{
		"--kubeconfig=" + c.path("admin.kubeconfig"),
		"--controllers=" + strings.Join(append([]string{"serviceaccount-controller"}, opts.Controllers...), ","),
		"--use-service-account-credentials", // Each controller has the name and rights that it has in production.
		"--service-account-private-key-file=" + c.path("signing.key"),
		"--flex-volume-plugin-dir=" + c.path("volume-plugins"), // The default is a system folder, which it creates.
		"--leader-elect=false",
		"--secure-port=0",
		"--kube-api-qps=500",
		"--kube-api-burst=1000",
	}, opts.ControllerManagerFlags...)...)
}

// WriteAdminKubeconfig saves the administrator's kubeconfig.
func (c *Cluster) WriteAdminKubeconfig(path string) error {
	return clientcmd.WriteToFile(*c.Kubeconfig(c.Addr, c.Config.BearerToken), path)
}
