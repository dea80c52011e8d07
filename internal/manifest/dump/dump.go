// Package dump reads the Kubernetes objects that kubectl, must-gather and support bundles save,
// and serves them as a read-only cluster.
package dump

import (
	"compress/flate"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/internal/manifest/document"
)

const (
	// maxInputBytes bounds the total size of the files that are read. Kubernetes' largest cluster prints under
	// 2 GiB of JSON, and twice that in UTF-16.
	maxInputBytes = 8 << 30
	// maxBytes bounds what is held in memory: the compressed items of lists, and all other text.
	maxBytes = 1 << 30
	// maxExpandedBytes bounds an archive's uncompressed size, logs included. Logs take no memory,
	// but in a tar archive they take time to skip.
	maxExpandedBytes = 32 << 30
)

// A Dump is a set of Kubernetes objects. It is a client.Reader, and is safe for
// concurrent use.
type Dump struct {
	// ServerVersion is the version of the API server, if a document gives it.
	ServerVersion string
	// PassedOver counts the files of a folder or an archive that were skipped.
	PassedOver PassedOver

	scheme *runtime.Scheme
	// kinds has an entry for every kind of which the dump has an object or a typed list. A CRD
	// alone adds no entry, because it does not show that its objects were collected.
	kinds map[schema.GroupVersionKind]map[types.NamespacedName]object
	// sorted holds the keys of each kind, once all is read.
	sorted map[schema.GroupVersionKind][]types.NamespacedName
	scope  podScope
	packer *flate.Writer
	// These are what remains of maxInputBytes, maxBytes and maxExpandedBytes.
	inputBytesLeft, bytesLeft, archiveBytesLeft int64
}

type object struct {
	json   packedJSON
	labels map[string]string
	// resourceVersion is 0 if the object has none that is a number.
	resourceVersion uint64
	// place is the file and line, for errors.
	place string
}

// Read reads a file, a folder, or stdin if path is "-". The file or stdin may be
// a tar or zip archive, or compressed with gzip. The scheme holds the kinds that
// may be asked for by type.
func Read(path string, stdin io.Reader, scheme *runtime.Scheme) (*Dump, error) {
	d := newDump(scheme)
	var err error
	if path == "-" {
		path = "standard input"
		err = d.addInput(path, stdin)
	} else {
		err = document.WalkAll(path, func(name string) error { return d.addFromDisk(name, name != path) })
	}
	if err == nil {
		err = d.scope.checkComplete()
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the dump: %w", err)
	case len(d.kinds) > 0:
		for kind, objects := range d.kinds {
			d.sorted[kind] = slices.SortedFunc(maps.Keys(objects), compareKeys)
		}
		return d, nil
	case d.PassedOver.Count > 0:
		return nil, fmt.Errorf("read the dump: %s holds no Kubernetes objects. %s. "+
			"In a folder or an archive, only .yaml, .yml and .json files are read: give any other to --from itself", path, d.PassedOver)
	default:
		return nil, fmt.Errorf("read the dump: %s holds no Kubernetes objects", path)
	}
}

func newDump(scheme *runtime.Scheme) *Dump {
	return &Dump{
		scheme: scheme, kinds: map[schema.GroupVersionKind]map[types.NamespacedName]object{},
		scope:          podScope{started: sets.New[string](), listed: sets.New[string]()},
		sorted:         map[schema.GroupVersionKind][]types.NamespacedName{},
		inputBytesLeft: maxInputBytes, bytesLeft: maxBytes, archiveBytesLeft: maxExpandedBytes,
	}
}

// Has reports whether the dump has an object or a typed list of a kind. kubectl's untyped List
// does not show a kind that was asked for and has no objects.
func (d *Dump) Has(kind schema.GroupVersionKind) bool { return d.kinds[kind] != nil }

// addFromDisk adds the file that the user named, or one of a folder.
func (d *Dump) addFromDisk(name string, inFolder bool) error {
	if inFolder && (!document.IsYAMLOrJSON(name) || !isRegular(name)) {
		d.PassedOver.add(name)
		return nil
	}
	r, err := os.Open(name)
	if err != nil {
		return err
	}
	defer r.Close()
	if info, err := r.Stat(); err == nil && info.Size() > d.inputBytesLeft && document.IsYAMLOrJSON(name) {
		return tooLong(name)
	}
	if inFolder {
		return d.add(&file{name: name, inBundle: true}, r)
	}
	return d.addInput(name, r)
}

// isRegular is false for a pipe, a device and a dangling link. It is true after any other error,
// so that opening the file reports that error.
func isRegular(name string) bool {
	info, err := os.Stat(name)
	if err != nil {
		return !os.IsNotExist(err)
	}
	return info.Mode().IsRegular()
}

// readAll reads r, and counts its size against maxBytes.
func (d *Dump) readAll(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, d.bytesLeft+1))
	if err != nil {
		return nil, readError(name, err)
	}
	if d.bytesLeft -= int64(len(data)); d.bytesLeft < 0 {
		return nil, tooLarge(name)
	}
	return data, nil
}

func tooLong(name string) error {
	return fmt.Errorf("%s takes the dump over the limit of %d GiB. Leave out the kinds that replank does not read", name, maxInputBytes>>30)
}

func tooLarge(name string) error {
	return fmt.Errorf("%s takes the dump over the limit of %d GiB in memory. Leave out logs, and save lists as `kubectl get -o json` prints them", name, maxBytes>>30)
}
