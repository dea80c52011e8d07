package dump

import (
	"bytes"
	"fmt"
	"io"
	"regexp"

	"github.com/replank/replank/internal/manifest/document"
)

// A file holds the state of one file or stream while it is being read.
type file struct {
	name string
	// inBundle is set for a file in a folder or an archive. Such a file is skipped if it holds no
	// Kubernetes objects.
	inBundle bool

	// recognized is set once the file has yielded an object, a list or a server version, even a
	// broken one.
	recognized bool
	// notAnObject describes the file's first value that is not a Kubernetes object.
	notAnObject error
	clusterInfo clusterInfoStream
	// items are those that were taken out of the file's lists while it was read.
	items []packedJSON
}

// objectKey matches a key with which an object or a list starts, at or near the
// top level of YAML or JSON.
var objectKey = regexp.MustCompile(`(?m)(?:^(?:- )?|\A[\s\[-]*\{\s*|^--- *\n?\{\s*)(?:apiVersion|kind|items):|(?:\A[\s\[{]*|^[ \t{]{0,4})"(?:apiVersion|kind|items|metadata)"`)

// add reads one file. A file in a bundle may hold Kubernetes objects or anything else. A mix of
// both, or a broken object, is an error, because a plan without those objects would look
// complete.
func (d *Dump) add(f *file, r io.Reader) error {
	text, err := d.readText(f, r)
	if err != nil {
		return err
	}
	values, err := f.parse(text, &d.bytesLeft)
	if d.bytesLeft < 0 {
		return tooLarge(f.name)
	}
	if err != nil && (!f.inBundle || mayHoldObjects(f.name, text)) {
		return err
	}
	for _, v := range values {
		if fromRancher(v.JSON) {
			if v.JSON, err = restoreEmptyValues(v.JSON); err != nil {
				return fmt.Errorf("%s: %w", v.Place, err)
			}
		}
		if err := d.addValue(v); err != nil {
			return err
		}
	}
	if f.inBundle {
		d.scope.recordFile(f)
		if !f.recognized {
			d.PassedOver.add(f.name)
			return nil
		}
	}
	if f.notAnObject != nil {
		return f.notAnObject
	}
	if err := f.clusterInfo.checkComplete(); err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	return nil
}

// mayHoldObjects reports whether a file that does not parse was meant to hold
// Kubernetes objects. It ignores NUL bytes, so that a file in UTF-16 without a
// byte-order mark is an error and is not skipped.
func mayHoldObjects(name string, text []byte) bool {
	return !kindOfFile(name).Empty() || objectKey.Match(bytes.ReplaceAll(text, []byte{0}, nil))
}

// parse returns all the documents of the file, or none. What aliases add is taken from bytesLeft.
func (f *file) parse(text []byte, bytesLeft *int64) ([]value, error) {
	text, err := f.clusterInfo.dropLogs(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	documents, err := document.Split(f.name, text)
	if err != nil {
		return nil, err
	}
	values := make([]value, len(documents))
	for i, doc := range documents {
		values[i] = value{file: f, wasJSON: doc.IsJSON}
		if values[i].Value, err = repairRedaction(doc).Value(); err != nil {
			return nil, err
		}
		if *bytesLeft -= int64(max(0, len(values[i].JSON)-2*len(doc.Text))); *bytesLeft < 0 {
			return nil, tooLarge(f.name)
		}
	}
	return values, nil
}

// recordNonObject records a value that is not a Kubernetes object.
func (f *file) recordNonObject(format string, args ...any) {
	if f.notAnObject == nil {
		f.notAnObject = fmt.Errorf(format, args...)
	}
}

// PassedOver counts the files that hold no Kubernetes objects.
type PassedOver struct {
	Count int
	// Example is one of them. It is a YAML or JSON file if there is any, since a
	// person may have expected that one to be read.
	Example string
}

func (p *PassedOver) add(name string) {
	p.Count++
	if p.Example == "" || (!document.IsYAMLOrJSON(p.Example) && document.IsYAMLOrJSON(name)) {
		p.Example = name
	}
}

// String returns a sentence without its full stop.
func (p PassedOver) String() string {
	if p.Count == 1 {
		return "1 file was passed over as no Kubernetes object: " + p.Example
	}
	return fmt.Sprintf("%d files were passed over as no Kubernetes objects, such as %s", p.Count, p.Example)
}
