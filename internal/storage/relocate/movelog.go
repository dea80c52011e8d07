package relocate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/kube/access"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// The log is stored under dataKey, in a ConfigMap of kube-system whose name is namePrefix and the system's.
const namePrefix, dataKey = "replank-", "journal"

// Permissions returns the writes needed to keep a system's move log in its ConfigMap.
func Permissions(system string) []access.Permission {
	return []access.Permission{
		{Resource: "configmaps", Namespace: metav1.NamespaceSystem, Verbs: []string{"create"}},
		{Resource: "configmaps", Namespace: metav1.NamespaceSystem, Name: namePrefix + system, Verbs: []string{"update", "delete"}},
	}
}

// A MoveLog records the nodes that are being evacuated, and a move of type M for each volume whose
// replica count replank may have changed. Its ConfigMap exists only while the log is not empty.
type MoveLog[M any] struct {
	// Nodes is keyed by node name, and Moves by the storage system's id for the volume.
	Nodes map[string]Mark `json:"nodes"`
	Moves map[string]M    `json:"moves"`

	stored corev1.ConfigMap
}

// A Mark records the machine for which a node is being evacuated, or is prepared for a stop in place.
type Mark struct {
	Machine string `json:"machine"`
	// ID is the storage system's id for the node, which stays unique when a node name is reused.
	ID string `json:"id,omitempty"`
	// Staying means that the evacuation is being undone, or that the node is only stopped in place.
	Staying bool `json:"staying,omitempty"`
	// Timer is set while the system's rebuild timer is turned off for the node. It is the timer's earlier
	// value.
	Timer *int `json:"timer,omitempty"`
}

// LoadLog reads the move log before and after observe, which reads the storage system, and returns the
// union. So a changed replica count always comes with its move, even if the move began or ended
// meanwhile.
func LoadLog[M any](ctx context.Context, api *kubeapi.API, system string, observe func() error) (*MoveLog[M], error) {
	before, err := readLog[M](ctx, api, system)
	if err != nil {
		return nil, err
	}
	if err := observe(); err != nil {
		return nil, err
	}
	after, err := readLog[M](ctx, api, system)
	if err != nil {
		return nil, err
	}
	merged := &MoveLog[M]{Nodes: map[string]Mark{}, Moves: map[string]M{}, stored: before.stored}
	for _, l := range []*MoveLog[M]{before, after} {
		maps.Copy(merged.Nodes, l.Nodes)
		maps.Copy(merged.Moves, l.Moves)
	}
	return merged, nil
}

func readLog[M any](ctx context.Context, api *kubeapi.API, system string) (*MoveLog[M], error) {
	key := client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: namePrefix + system}
	stored, err := kubeapi.Get[corev1.ConfigMap](ctx, api, kubeapi.CoreKind("ConfigMap"), key)
	l := &MoveLog[M]{stored: stored}
	switch {
	case apierrors.IsNotFound(err):
		l.stored.Namespace, l.stored.Name = key.Namespace, key.Name
	case err != nil:
		return nil, err
	default:
		if err := json.Unmarshal([]byte(stored.Data[dataKey]), l); err != nil {
			return nil, fmt.Errorf("read ConfigMap %s: %w. Repair it, or delete it and check each volume's replica count", key, err)
		}
	}
	return l, nil
}

// Leaving reports whether a node is being evacuated.
func (l *MoveLog[M]) Leaving(node string) bool {
	mark, marked := l.Nodes[node]
	return marked && !mark.Staying
}

// Save stores the log if it has changed. It fails with a conflict if another process wrote since
// LoadLog, or since the last Save.
func (l *MoveLog[M]) Save(ctx context.Context, api *kubeapi.API) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	exists, empty := l.stored.ResourceVersion != "", len(l.Nodes)+len(l.Moves) == 0
	next := l.stored.DeepCopy()
	next.Data = map[string]string{dataKey: string(data)}
	switch {
	case empty && exists:
		err = api.Writer.Delete(ctx, next, client.Preconditions{ResourceVersion: &l.stored.ResourceVersion})
		next = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: next.Namespace, Name: next.Name}}
	case empty || string(data) == l.stored.Data[dataKey]:
		return nil
	case exists:
		err = api.Writer.Update(ctx, next)
	default:
		err = api.Writer.Create(ctx, next)
	}
	if apierrors.IsNotFound(err) {
		// Another process emptied the log and deleted the ConfigMap.
		err = apierrors.NewConflict(corev1.Resource("configmaps"), next.Name, err)
	}
	if err != nil {
		return fmt.Errorf("write ConfigMap %s/%s: %w", next.Namespace, next.Name, err)
	}
	l.stored = *next
	return nil
}

// Apply saves the move log, and only then takes the steps. A step that fails does not stop the others.
func Apply[M, S any](ctx context.Context, api *kubeapi.API, log *MoveLog[M], steps []S, take func(S) error) error {
	if err := log.Save(ctx, api); err != nil {
		return err
	}
	var errs []error
	for _, step := range steps {
		errs = append(errs, take(step))
	}
	return errors.Join(errs...)
}
