package registrar

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// installationError is about an object that comes with the installation. The fleet may not create these,
// since the right to create cannot be limited to one name.
type installationError struct{ kind, name, fault string }

func (e installationError) Error() string {
	return fmt.Sprintf("%s %q %s: apply Shardfleet's manifests again", e.kind, e.name, e.fault)
}

func isInstallation(err error) bool {
	_, is := errors.AsType[installationError](err)
	return is
}

func (r *Registrar) getInstalled(ctx context.Context, kind string, name client.ObjectKey, obj client.Object) error {
	switch err := r.client.Get(ctx, name, obj); {
	case apierrors.IsNotFound(err):
		return installationError{kind, name.Name, "is missing"}
	case err != nil:
		return fmt.Errorf("reading %s %q: %w", kind, name.Name, err)
	}
	return nil
}
