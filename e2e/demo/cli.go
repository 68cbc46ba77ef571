package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"

	"github.com/shardfleet/shardfleet/e2e/internal/binaries"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/podlogs"
)

// cliLinks are the names of the command, of the kubectl plugin, and of the plugin's completion.
var cliLinks = []string{"shardfleet", "kubectl-shardfleet", "kubectl_complete-shardfleet"}

// equipCLI puts the command line in the folder, and gives `shardfleet logs` something to find.
func equipCLI(ctx context.Context, f *fleet.Fleet, out *folder) error {
	program, err := binaries.Local(ctx, os.Stdout, "cmd/shardfleet")
	if err != nil {
		return err
	}
	for _, name := range cliLinks {
		err = errors.Join(err, os.Symlink(program, out.path(name)))
	}
	for _, c := range f.Clusters() {
		err = errors.Join(err, podlogs.Serve(ctx, c, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "This stands in for the log of %s on %s: the demo's nodes run no containers.\n", r.PathValue("pod"), c.Name)
		}))
	}
	return errors.Join(err, writeKubeconfigs(f, out))
}

func writeKubeconfigs(f *fleet.Fleet, out *folder) (err error) {
	for _, c := range f.Clusters() {
		err = errors.Join(err, c.WriteAdminKubeconfig(out.path(c.Name+".kubeconfig")))
	}
	return err
}

// startDashboard returns the page's URL, once it answers.
func startDashboard(ctx context.Context, f *fleet.Fleet, out *folder) (string, error) {
	addr, err := f.Group.Port()
	if err != nil {
		return "", err
	}
	cmd := exec.Command(out.path("shardfleet"), "dashboard", "--kubeconfig="+out.path("hub.kubeconfig"), "--address="+addr.String())
	cmd.Env = []string{} // The user's proxy could not reach the hub.
	dashboard, err := f.Group.Run(cmd, "dashboard")
	if err != nil {
		return "", err
	}
	url := "http://" + addr.String() + "/"
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	err = dashboard.Await(ctx, "the dashboard", func(ctx context.Context) error {
		_, err := controlplane.Get(ctx, http.DefaultClient, url)
		return err
	})
	return url, errors.Join(err, out.write("dashboard.url", url))
}
