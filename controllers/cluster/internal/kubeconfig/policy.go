package kubeconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// ErrUnsafe marks a kubeconfig that asks for something that the policy does not allow.
var ErrUnsafe = errors.New("not allowed")

// Policy is what the operator lets a kubeconfig do. The zero value allows only inline credentials
// over verified TLS.
type Policy struct {
	// Dir is the absolute path of the only folder from which files are read. If empty, none are.
	Dir string

	// ExecCommands are the commands that may be run for credentials, as a kubeconfig must spell them.
	ExecCommands  []string
	AuthProviders []string
	TokenFile     bool
	KeyFile       bool
	CAFile        bool
	PlainHTTP     bool
	SkipTLSVerify bool
}

// The settings of the oidc provider that hold its issuer's address and certificate authority.
const (
	oidcIssuer = "idp-issuer-url"
	oidcCAFile = "idp-certificate-authority"
	oidcCAData = "idp-certificate-authority-data"
)

// permit names everything that stands in the way at once, so that one edit is enough.
func (p Policy) permit(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) error {
	var refused []string
	check := func(asked, allowed bool, what, flag string) {
		if asked && !allowed {
			refused = append(refused, fmt.Sprintf("%s needs --kubeconfig-allow-%s", what, flag))
		}
	}
	check(plainHTTP(cluster.Server), p.PlainHTTP, "an http:// cluster.server", "plain-http")
	check(cluster.InsecureSkipTLSVerify, p.SkipTLSVerify, "cluster.insecure-skip-tls-verify", "skip-tls-verify")
	check(cluster.CertificateAuthority != "", p.CAFile, "cluster.certificate-authority", "ca-file")
	check(user.ClientCertificate != "", p.KeyFile, "user.client-certificate", "key-file")
	check(user.ClientKey != "", p.KeyFile, "user.client-key", "key-file")
	check(user.TokenFile != "", p.TokenFile, "user.tokenFile", "token-file")
	if provider := user.AuthProvider; provider != nil {
		check(true, slices.Contains(p.AuthProviders, provider.Name), "this user.auth-provider", "auth-provider")
		check(provider.Config[oidcCAFile] != "", p.CAFile, oidcCAFile, "ca-file")
		check(plainHTTP(provider.Config[oidcIssuer]), p.PlainHTTP, "an http:// "+oidcIssuer, "plain-http")
	}
	if exec := user.Exec; exec != nil {
		check(true, slices.Contains(p.ExecCommands, exec.Command), "this user.exec.command", "exec")
		if slices.ContainsFunc(exec.Env, redirectsCode) {
			refused = append(refused, "user.exec.env may not set PATH or LD_*")
		}
	}
	if len(refused) > 0 {
		return fmt.Errorf("%w: %s", ErrUnsafe, strings.Join(refused, "; "))
	}
	return nil
}

func plainHTTP(address string) bool {
	return strings.HasPrefix(strings.ToLower(address), "http://")
}

// redirectsCode reports whether a variable would make an allowed command run other code.
func redirectsCode(variable clientcmdapi.ExecEnvVar) bool {
	name, _, _ := strings.Cut(variable.Name, "=")
	return name == "PATH" || strings.HasPrefix(name, "LD_")
}
