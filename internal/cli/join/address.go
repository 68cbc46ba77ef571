package join

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Address is how the hub reaches a worker, where that is not how the user does. A nil field keeps
// what an earlier join was given, and otherwise follows the user's kubeconfig.
type Address struct {
	Server, ProxyURL, TLSServerName *string
	// CertificateAuthority names a file.
	CertificateAuthority *string
}

// route is the cluster entry of a stored kubeconfig, and which of its fields an Address set.
type route struct {
	cluster   clientcmdapi.Cluster
	overrides []string
}

// routeIn returns the zero route for a Secret that is absent or damaged, which join then repairs.
func routeIn(secret *corev1.Secret) route {
	file, err := clientcmd.Load(secret.Data[v1alpha1.KubeConfigSecretKey])
	if err != nil {
		return route{}
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil || file.Clusters[current.Cluster] == nil {
		return route{}
	}
	return route{*file.Clusters[current.Cluster], strings.Split(secret.Annotations[overridesAnnotation], ",")}
}

// route copies only the fields that say how to reach the server. Extensions configure the user's plugin.
func (a Address) route(user *clientcmdapi.Cluster, earlier route) (route, error) {
	r := route{cluster: clientcmdapi.Cluster{DisableCompression: user.DisableCompression}}
	choose := func(field string, given *string, before, own string) string {
		if given == nil && slices.Contains(earlier.overrides, field) {
			given = &before
		}
		// No proxy is a choice, but no server is not.
		if given == nil || *given == "" && field == "server" {
			return own
		}
		r.overrides = append(r.overrides, field)
		return *given
	}
	r.cluster.Server = choose("server", a.Server, earlier.cluster.Server, user.Server)
	r.cluster.ProxyURL = choose("proxy-url", a.ProxyURL, earlier.cluster.ProxyURL, user.ProxyURL)
	r.cluster.TLSServerName = choose("tls-server-name", a.TLSServerName, earlier.cluster.TLSServerName, user.TLSServerName)

	var given *string
	own := string(user.CertificateAuthorityData)
	var err error
	if a.CertificateAuthority != nil {
		given = new(string)
		*given, err = readAuthority(*a.CertificateAuthority)
	} else if own == "" {
		own, err = readAuthority(user.CertificateAuthority)
	}
	if err != nil {
		return route{}, err
	}
	authority := choose("certificate-authority", given, string(earlier.cluster.CertificateAuthorityData), own)
	if r.cluster.CertificateAuthorityData, err = onlyCertificates(authority); err != nil {
		return route{}, err
	}
	r.cluster.InsecureSkipTLSVerify = user.InsecureSkipTLSVerify && !slices.Contains(r.overrides, "certificate-authority")
	return r, r.validate()
}

// maxAuthoritySize leaves room in a Secret, which holds 1 MiB, for base64 and the token.
const maxAuthoritySize = 512 << 10

func readAuthority(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the worker's certificate authority: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxAuthoritySize+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the worker's certificate authority: %w", err)
	}
	if len(data) == 0 {
		return "", fmt.Errorf("the worker's certificate authority, %s, is empty", path)
	}
	return string(data), nil
}

// onlyCertificates drops the private key that a PEM bundle may also hold.
func onlyCertificates(bundle string) ([]byte, error) {
	if bundle == "" {
		return nil, nil
	}
	if len(bundle) > maxAuthoritySize {
		return nil, fmt.Errorf("the worker's certificate authority is larger than %d bytes", maxAuthoritySize)
	}
	certificates, err := certutil.ParseCertsPEM([]byte(bundle))
	if err != nil {
		return nil, errors.New("the worker's certificate authority holds no PEM certificate")
	}
	return certutil.EncodeCertificates(certificates...)
}

// validate does not quote an address, which may hold a password.
func (r route) validate() error {
	server, err := url.Parse(r.cluster.Server)
	if err != nil || server.Scheme != "https" || server.Hostname() == "" || server.User != nil || server.RawQuery != "" || server.Fragment != "" {
		return errors.New("the hub needs the worker's address as a URL such as https://host:6443, with no user name or query: set --server")
	}
	if r.cluster.ProxyURL == "" {
		return nil
	}
	proxy, err := url.Parse(r.cluster.ProxyURL)
	if err != nil || proxy.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) {
		return errors.New("--proxy-url must be an http, https or socks5 URL")
	}
	if proxy.User != nil && !slices.Contains(r.overrides, "proxy-url") {
		return errors.New("your kubeconfig's proxy-url holds your credentials, which are not given to the hub: " +
			"name the hub's proxy with --proxy-url, or none with --proxy-url=''")
	}
	return nil
}

func (r route) kubeconfig(name, token string) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: &r.cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}
