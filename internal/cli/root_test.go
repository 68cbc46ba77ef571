package cli

import "testing"

func TestEveryCommandTakesKubectlsFlags(t *testing.T) {
	for _, cmd := range New().Commands() {
		for _, name := range []string{"kubeconfig", "context", "namespace", "as", "as-group", "token", "server"} {
			if cmd.Flags().Lookup(name) == nil {
				t.Errorf("%s lacks --%s", cmd.Name(), name)
			}
		}
	}
}
