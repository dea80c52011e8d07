package dump

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/replank/replank/internal/manifest/document"
)

// maxNesting bounds the depth of nested lists, because each level is parsed again.
const maxNesting = 4

// A header holds the fields that distinguish an object from a list, and identify the object.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Namespace       string            `json:"namespace"`
		Name            string            `json:"name"`
		Labels          map[string]string `json:"labels"`
		ResourceVersion string            `json:"resourceVersion"`
		Continue        string            `json:"continue"`
	} `json:"metadata"`
	// Items is nil only if the key is absent.
	Items json.RawMessage `json:"items"`
	// Message is set in a Status.
	Message json.RawMessage `json:"message"`
}

// A value is a document, or an item of a list.
type value struct {
	document.Value
	file *file
	// packed is set for an item that was taken out of its list.
	packed packedJSON
	// wasJSON means that the document was JSON, and so cannot have been truncated.
	wasJSON bool
	depth   int
	// implied is the kind to assume for an item that has none, taken from its list or its file's
	// name.
	implied schema.GroupVersionKind
	// pods collects the pods of the list that the value is an item of.
	pods *[]types.NamespacedName
}

// addValue adds an object, or the items of a list. Any other value is recorded in its file as
// not an object. A broken object is an error.
func (d *Dump) addValue(v value) error {
	if v.packed = v.file.itemFor(v.JSON); v.packed != nil {
		v.JSON = v.packed.unpack()
	}
	switch {
	case v.depth > maxNesting:
		v.file.recordNonObject("%s: lists are nested too deeply", v.Place)
		return nil
	case v.IsNull():
		return nil
	case v.JSON[0] == '[':
		return d.addList(v, header{Items: v.JSON}, schema.GroupVersionKind{})
	case v.JSON[0] != '{':
		v.file.recordNonObject("%s is not a Kubernetes object. Give kubectl get the flag -o yaml or -o json", v.Place)
		return nil
	}
	var h header
	// After a field of the wrong type, the other fields are still decoded.
	if err := kjson.Unmarshal(v.JSON, &h); err != nil {
		v.file.recognized = v.file.recognized || (h.APIVersion != "" && h.Kind != "")
		v.file.recordNonObject("%s: %w", v.Place, err)
		return nil
	}
	kind := schema.FromAPIVersionAndKind(h.APIVersion, h.Kind)
	if h.APIVersion == "" && h.Kind == "" {
		kind = v.implied
	}
	switch {
	case kind.Kind == "" || kind.Version == "":
		return d.addWithoutKind(v, h)
	case h.Metadata.Name == "" || (h.Items != nil && document.IsListKind(kind.Kind)):
		return d.addWithoutName(v, h, kind)
	case d.misspelled(kind):
		return misspelling(v, h)
	case kind.Kind == "Node" && strings.Contains(h.Metadata.Name, redacted):
		// Nodes that are named after their IP addresses would all get the same name.
		return fmt.Errorf("%s is a Node whose name was redacted. Collect the bundle with --redact=false", v.Place)
	}
	d.addObject(v, h, kind)
	return nil
}

func misspelling(v value, h header) error {
	return fmt.Errorf("%s: apiVersion %q with kind %q is misspelled", v.Place, h.APIVersion, h.Kind)
}

// addWithoutKind adds a server version, or a list that a program saved without its kind.
func (d *Dump) addWithoutKind(v value, h header) error {
	if h.Kind == "" && h.Items != nil {
		// In YAML, a list's kind and metadata follow its items, so a list without them may be
		// truncated.
		if h.APIVersion != "" || (!v.wasJSON && h.Metadata.ResourceVersion == "") {
			v.file.recognized = v.file.recognized || h.APIVersion != "" || !kindOfFile(v.file.name).Empty()
			v.file.recordNonObject("%s has items but no kind. Was the file cut short?", v.Place)
			return nil
		}
		return d.addList(v, h, schema.GroupVersionKind{})
	}
	if version := serverVersion(v.file, v.JSON); version != "" && v.depth == 0 {
		d.ServerVersion, v.file.recognized = version, true
		return nil
	}
	v.file.recordNonObject("%s is not a Kubernetes object: it needs an apiVersion and a kind", v.Place)
	return nil
}

// addWithoutName adds a list. Any other value with a kind and no name is a broken object, an
// error Status, or some program's configuration.
func (d *Dump) addWithoutName(v value, h header, kind schema.GroupVersionKind) error {
	named, list := d.builtIn(kind)
	switch {
	case h.Items != nil && d.misspelled(kind):
		return misspelling(v, h)
	case list || (h.Items != nil && document.IsListKind(kind.Kind)):
		v.file.recognized = true
		return d.addList(v, h, kind)
	case h.Items != nil:
		return fmt.Errorf("%s has items, but its kind is %q. Was the file cut short?", v.Place, kind.Kind)
	case kind.Kind == "Status" && h.Message != nil:
		v.file.recordNonObject("%s is an error from the API server: %s", v.Place, h.Message)
	default:
		v.file.recognized = v.file.recognized || (named && h.Kind != "")
		v.file.recordNonObject("%s is a %s without metadata.name", v.Place, kind.Kind)
	}
	return nil
}

// addList adds the items of a list. kind is empty for a bare array, or a list without a kind.
func (d *Dump) addList(v value, list header, kind schema.GroupVersionKind) error {
	if list.Metadata.Continue != "" {
		return fmt.Errorf("%s is only one page of a list. Use kubectl get, which joins the pages", v.Place)
	}
	items, ok := v.Items(list.Items)
	if !ok {
		v.file.recordNonObject("%s: its items are not a list. Was the file cut short?", v.Place)
		return nil
	}
	var pods []types.NamespacedName
	item := value{file: v.file, wasJSON: v.wasJSON, depth: v.depth + 1, implied: kindOfFile(v.file.name), pods: &pods}
	typed := kind.Kind != "" && kind.Kind != "List"
	if typed {
		item.implied = kind.GroupVersion().WithKind(strings.TrimSuffix(kind.Kind, "List"))
		d.ensureKind(item.implied)
	}
	// Older bundles write an empty array for a kind that has no objects.
	v.file.recognized = v.file.recognized || (len(items) == 0 && !item.implied.Empty())
	for _, item.Value = range items {
		if err := d.addValue(item); err != nil {
			return err
		}
	}
	d.scope.recordPods(v.file, typed && item.implied == podKind(), pods)
	if typed {
		v.file.clusterInfo.lists = append(v.file.clusterInfo.lists, kind.Kind)
	}
	if kind.Kind == "PodList" {
		v.file.clusterInfo.pods = pods
	}
	return nil
}

// addObject adds an object, and keeps the newer of two copies. must-gather saves each pod twice,
// some time apart, and a bundle may also hold the manifest that an object was created from.
func (d *Dump) addObject(v value, h header, kind schema.GroupVersionKind) {
	v.file.recognized = true
	key := types.NamespacedName{Namespace: h.Metadata.Namespace, Name: h.Metadata.Name}
	if kind == podKind() && v.pods != nil {
		*v.pods = append(*v.pods, key)
	}
	resourceVersion, _ := strconv.ParseUint(h.Metadata.ResourceVersion, 10, 64)
	if objects := d.ensureKind(kind); resourceVersion >= objects[key].resourceVersion {
		if v.packed == nil {
			v.packed = d.pack(v.JSON)
		}
		objects[key] = object{json: v.packed, labels: h.Metadata.Labels, resourceVersion: resourceVersion, place: v.Place}
	}
}

// ensureKind records that the dump has a kind, and returns the objects of that kind.
func (d *Dump) ensureKind(kind schema.GroupVersionKind) map[types.NamespacedName]object {
	if d.kinds[kind] == nil {
		d.kinds[kind] = map[types.NamespacedName]object{}
	}
	return d.kinds[kind]
}
