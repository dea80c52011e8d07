package operator

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// followNodes has opts.Cloud find its providers anew as Nodes come and go. An
// operator may start before the first worker joins, or has its provider id.
func followNodes(mgr manager.Manager, opts *Options) error {
	cloud, handler := opts.Cloud.Follow()
	opts.Cloud = cloud
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		nodes, err := mgr.GetCache().GetInformer(ctx, &corev1.Node{})
		if err == nil {
			_, err = nodes.AddEventHandler(handler)
		}
		return err
	}))
}
