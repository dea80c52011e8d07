// Command karpenter-kwok is Karpenter's own controllers with its kwok provider, for `replank-sandbox up --cloud
// karpenter`. It differs from Karpenter's kwok program in two ways: it installs the CRDs, and it opens no port.
// It has its own module, so that replank does not depend on Karpenter.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	kwokapis "sigs.k8s.io/karpenter/kwok/apis"
	kwok "sigs.k8s.io/karpenter/kwok/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/apis"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator"
)

func main() {
	// Karpenter has no flag that keeps these two servers to loopback.
	ctrl.NewManager = func(config *rest.Config, options manager.Options) (manager.Manager, error) {
		options.Metrics.BindAddress, options.HealthProbeBindAddress = "0", "0"
		if err := installCRDs(context.Background(), config); err != nil {
			return nil, fmt.Errorf("install the CRDs: %w", err)
		}
		return manager.New(config, options)
	}
	ctx, op := operator.NewOperator()
	types, err := kwok.ConstructInstanceTypes(ctx)
	if err != nil {
		log.Fatal(err)
	}
	api := op.GetClient()
	plain := kwok.NewCloudProvider(ctx, api, types)
	cloud := overlay.Decorate(plain, api, op.InstanceTypeStore)
	cluster := state.NewCluster(op.Clock, api, cloud)
	all := controllers.NewControllers(ctx, op.Manager, op.Clock, api, op.EventRecorder, cloud, plain, cluster, op.InstanceTypeStore)
	op.WithControllers(ctx, all...).Start(ctx)
}

// installCRDs returns once the API server serves every kind.
func installCRDs(ctx context.Context, config *rest.Config) error {
	scheme := runtime.NewScheme()
	if err := apiextensionsv1.AddToScheme(scheme); err != nil {
		return err
	}
	api, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	for _, crd := range slices.Concat(apis.CRDs, kwokapis.CRDs) {
		if err := api.Create(ctx, crd.DeepCopy()); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		kind := schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
		if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
			_, err := api.RESTMapper().RESTMapping(kind, crd.Spec.Versions[0].Name)
			return err == nil, nil
		}); err != nil {
			return fmt.Errorf("wait for %s: %w", crd.Name, err)
		}
	}
	return nil
}
