package judge

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
)

// A hold is the request of a NodeHold. What the roller says about it is not read.
type hold struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Node string `json:"node"`
	} `json:"spec"`
}

func (h hold) ofGuard() bool { return h.Metadata.Labels[v1alpha1.GuardLabel] != "" }

func (j *Judge) holds(ctx context.Context) ([]hold, error) {
	var list struct {
		Items []hold `json:"items"`
	}
	data, err := j.Client.Discovery().RESTClient().Get().AbsPath("/apis/replank.dev/v1alpha1/nodeholds").
		SetHeader("Accept", "application/json").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list NodeHolds: %w", err)
	}
	return list.Items, nil
}

// heldNodes returns the nodes that somebody has asked to keep out of service. Nobody asked for the guard's holds.
func (j *Judge) heldNodes(ctx context.Context) (map[string]bool, error) {
	holds, err := j.holds(ctx)
	held := map[string]bool{}
	for _, hold := range holds {
		if hold.Metadata.DeletionTimestamp == nil && !hold.ofGuard() {
			held[hold.Spec.Node] = true
		}
	}
	return held, err
}
