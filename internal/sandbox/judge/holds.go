package judge

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// heldNodes returns the nodes that somebody has asked to keep out of service. Only the request is read,
// and not what the roller says about it.
func (j *Judge) heldNodes(ctx context.Context) (map[string]bool, error) {
	var holds struct {
		Items []struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			Spec     struct {
				Node string `json:"node"`
			} `json:"spec"`
		} `json:"items"`
	}
	data, err := j.Client.Discovery().RESTClient().Get().AbsPath("/apis/replank.dev/v1alpha1/nodeholds").
		SetHeader("Accept", "application/json").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(data, &holds)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list NodeHolds: %w", err)
	}
	held := map[string]bool{}
	for _, hold := range holds.Items {
		if hold.Metadata.DeletionTimestamp == nil {
			held[hold.Spec.Node] = true
		}
	}
	return held, nil
}
