package remedy

import (
	"cmp"
	"fmt"

	"github.com/replank/replank/api/v1alpha1"
)

// AllowNodePods is the remedy for a privileged pod that the API server refuses. An empty namespace is the default.
func AllowNodePods(namespace string) string {
	return fmt.Sprintf("For the operator, set the chart's values nodePods.enabled=true and nodePods.namespace=%s. "+
		"That namespace must exist, and admit privileged pods.", cmp.Or(namespace, v1alpha1.DefaultTaskNamespace))
}
