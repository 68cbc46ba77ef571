package join

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
)

func TestRoute(t *testing.T) {
	type entry = clientcmdapi.Cluster
	ca, key, err := certutil.GenerateSelfSignedCertKey("worker.test", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	file := func(content []byte) *string {
		path := filepath.Join(t.TempDir(), "ca.pem")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return &path
	}
	const public, private, proxy, password = "https://public.test", "https://private.test", "socks5://proxy.test", "hunter2"
	const withPassword = "http://me:" + password + "@proxy.test"
	overridden := route{entry{Server: private, TLSServerName: "stale"}, []string{"server", "proxy-url"}}

	for name, c := range map[string]struct {
		user    entry
		given   Address
		earlier route
		want    entry
		wantErr string
	}{
		"the user's way is the hub's": {
			user: entry{Server: public, ProxyURL: proxy, TLSServerName: "api", CertificateAuthorityData: ca, Extensions: map[string]runtime.Object{"exec": nil}},
			want: entry{Server: public, ProxyURL: proxy, TLSServerName: "api", CertificateAuthorityData: ca},
		},
		"a file is embedded without its key": {
			user: entry{Server: public, CertificateAuthority: *file(slices.Concat(key, ca))}, want: entry{Server: public, CertificateAuthorityData: ca},
		},
		"an authority ends an insecure connection": {
			user: entry{Server: public, InsecureSkipTLSVerify: true}, given: Address{CertificateAuthority: file(ca)}, want: entry{Server: public, CertificateAuthorityData: ca},
		},
		"earlier flags stay, and the rest follows the user": {
			user: entry{Server: public, ProxyURL: proxy}, earlier: overridden, want: entry{Server: private},
		},
		"an empty server goes back to the user's": {
			user: entry{Server: public}, given: Address{Server: new("")}, earlier: overridden, want: entry{Server: public},
		},
		"the hub's own proxy may have a password": {
			user: entry{Server: public}, given: Address{ProxyURL: new(withPassword)}, want: entry{Server: public, ProxyURL: withPassword},
		},
		"the user's proxy password is refused": {user: entry{Server: public, ProxyURL: withPassword}, wantErr: "holds your credentials"},
		"a password in the server is refused":  {user: entry{Server: "https://me:" + password + "@public.test"}, wantErr: "set --server"},
		"plain HTTP would get no token":        {user: entry{Server: "http://127.0.0.1:8001"}, wantErr: "set --server"},
		"a proxy needs a scheme":               {user: entry{Server: public}, given: Address{ProxyURL: new(password + ":3128")}, wantErr: "--proxy-url must be"},
		"a key is no authority":                {user: entry{Server: public}, given: Address{CertificateAuthority: file(key)}, wantErr: "no PEM certificate"},
		"an empty file is no authority":        {user: entry{Server: public}, given: Address{CertificateAuthority: file(nil)}, wantErr: "is empty"},
		"a huge authority is refused":          {user: entry{Server: public}, given: Address{CertificateAuthority: file(make([]byte, 1<<20))}, wantErr: "larger than"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := c.given.route(&c.user, c.earlier)
			expectError(t, err, c.wantErr)
			if err != nil && strings.Contains(err.Error(), password) {
				t.Errorf("%q quotes the password", err)
			}
			if diff := cmp.Diff(c.want, got.cluster); err == nil && diff != "" {
				t.Error(diff)
			}
		})
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}
