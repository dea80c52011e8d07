package dump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Get implements client.Reader.
func (d *Dump) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	kind, err := apiutil.GVKForObject(into, d.scheme)
	if err != nil {
		return err
	}
	if err := d.serves(kind); err != nil {
		return err
	}
	found, ok := d.kinds[kind][key]
	if !ok {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		return apierrors.NewNotFound(resource.GroupResource(), key.Name)
	}
	return found.decode(kind, key, into)
}

// List implements client.Reader. It sorts by namespace and name, and serves pages as the API
// server does, so that a caller need not hold every pod at once.
func (d *Dump) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) error {
	kind, err := apiutil.GVKForObject(list, d.scheme)
	if err != nil {
		return err
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	if err := d.serves(kind); err != nil {
		return err
	}
	options := (&client.ListOptions{}).ApplyOptions(opts)
	if options.FieldSelector != nil && !options.FieldSelector.Empty() {
		return errors.New("a dump cannot be searched by field")
	}
	var items []runtime.Object
	keys := d.sorted[kind]
	first, _ := strconv.Atoi(options.Continue) // empty on the first page
	list.SetContinue("")
	for i := first; i < len(keys); i++ {
		if options.Limit > 0 && int64(len(items)) == options.Limit {
			list.SetContinue(strconv.Itoa(i))
			break
		}
		key := keys[i]
		found := d.kinds[kind][key]
		if (options.Namespace != "" && key.Namespace != "" && key.Namespace != options.Namespace) ||
			(options.LabelSelector != nil && !options.LabelSelector.Matches(labels.Set(found.labels))) {
			continue
		}
		item, err := d.newItem(list, kind)
		if err != nil {
			return err
		}
		if err := found.decode(kind, key, item); err != nil {
			return err
		}
		items = append(items, item)
	}
	return meta.SetList(list, items)
}

func compareKeys(a, b client.ObjectKey) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// serves returns a NoKindMatchError for a custom kind that is not in the dump, as a cluster
// without its CRD would.
func (d *Dump) serves(kind schema.GroupVersionKind) error {
	if d.Has(kind) || scheme.Scheme.Recognizes(kind) {
		return nil
	}
	return &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
}

func (d *Dump) newItem(list client.ObjectList, kind schema.GroupVersionKind) (runtime.Object, error) {
	switch list.(type) {
	case *unstructured.UnstructuredList:
		return &unstructured.Unstructured{}, nil
	case *metav1.PartialObjectMetadataList:
		return &metav1.PartialObjectMetadata{}, nil
	default:
		return d.scheme.New(kind)
	}
}

func (o object) decode(kind schema.GroupVersionKind, key client.ObjectKey, into runtime.Object) error {
	var err error
	if u, ok := into.(*unstructured.Unstructured); ok {
		// Unstructured's own decoder requires a kind, which the items of a typed list lack.
		u.Object = nil
		err = kjson.Unmarshal(o.json.unpack(), &u.Object)
	} else {
		err = kjson.Unmarshal(o.json.unpack(), into)
	}
	if err != nil {
		return fmt.Errorf("%s: %s %q is malformed: %w", o.place, kind.Kind, key.Name, err)
	}
	into.GetObjectKind().SetGroupVersionKind(kind)
	return nil
}
