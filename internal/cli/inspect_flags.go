package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

// bindInspection is bind for a command that only reads, and prints what clusters say.
func (f *hubFlags) bindInspection(cmd *cobra.Command, namespaceUsage string) {
	f.bind(cmd, namespaceUsage)
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// client-go would log errors that these commands report in their own words.
		klog.SetLogger(logr.Discard())
		err := run(cmd, args)
		if _, chosen := errors.AsType[exitCodeError](err); err == nil || chosen {
			return err
		}
		return errors.New(inspect.Plain(err.Error()))
	}
}

// connect returns the hub, and -n or else the context's namespace.
func (f *hubFlags) connect() (*inspect.Hub, string, error) {
	config, err := f.config()
	if err != nil {
		return nil, "", err
	}
	namespace, err := f.objectNamespace()
	if err != nil {
		return nil, "", err
	}
	hub, err := inspect.Connect(config, newScheme())
	return hub, namespace, err
}

// findFleet connects to the hub, and returns the name of the fleet's ShardMap.
func (f *hubFlags) findFleet(ctx context.Context, namespace string) (*inspect.Hub, client.ObjectKey, error) {
	fleet := client.ObjectKey{Name: cmp.Or(f.fleet, fleetName)}
	config, err := f.config()
	if err != nil {
		return nil, fleet, err
	}
	hub, err := inspect.Connect(config, newScheme())
	if err != nil {
		return nil, fleet, err
	}
	fleet.Namespace, err = namespaceOfFleet(ctx, hub, fleet.Name, namespace)
	return hub, fleet, err
}

// target returns the object that the arguments and -n name.
func (f *hubFlags) target(ctx context.Context, args []string, kinds []inspect.Kind) (inspect.Target, error) {
	target, err := inspect.ParseTarget(args, kinds)
	if unknown, ok := errors.AsType[inspect.UnknownKindError](err); ok {
		target.Kind, err = f.configuredKind(ctx, unknown, target.Name)
	}
	if err == nil && target.Kind.Namespaced {
		target.Namespace, err = f.objectNamespace()
	}
	return target, err
}

func (f *hubFlags) configuredKind(ctx context.Context, unknown inspect.UnknownKindError, name string) (inspect.Kind, error) {
	hub, namespace, err := f.connect()
	if err != nil {
		return inspect.Kind{}, unknown
	}
	return hub.ConfiguredKind(ctx, unknown, client.ObjectKey{Namespace: namespace, Name: name})
}
