package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
	kjson "k8s.io/apimachinery/pkg/util/json"
	kyaml "sigs.k8s.io/yaml"
)

// A Value is a document, or an item of a list, as JSON.
type Value struct {
	JSON []byte
	// Place names the file, the line and the item, for messages.
	Place string
}

// Value converts the document as kubectl does, by the rules of YAML 1.1. Unlike
// kubectl, it rejects YAML with a repeated key or with text after the document,
// which is how a forgotten --- shows.
func (d Document) Value() (Value, error) {
	v := Value{JSON: d.Text, Place: fmt.Sprintf("%s: document at line %d", d.File, d.Line)}
	if d.IsJSON {
		return v, nil
	}
	// A large dump is parsed only once. The converter ignores text after the document,
	// but only a directive can end a block that starts in the first column.
	var err error
	if first := rune(d.Text[0]); (unicode.IsLetter(first) || first == '-') && !bytes.Contains(d.Text, []byte("\n%")) && !MayHaveAnchor(d.Text) {
		if v.JSON, err = kyaml.YAMLToJSONStrict(d.Text); err == nil {
			return v, nil
		}
	}
	// The converter's errors have no reliable line, and in strict mode it rejects a
	// key that overrides a merged one.
	if err := d.checkYAML(); err != nil {
		return Value{}, err
	}
	if v.JSON, err = kyaml.YAMLToJSON(d.Text); err != nil {
		return Value{}, &Error{d.File, d.Line, "this document cannot be converted to JSON: " + err.Error()}
	}
	return v, nil
}

// checkYAML returns the document's first syntax error or repeated key, or refuses its aliases.
func (d Document) checkYAML() error {
	node, err := d.Node()
	if err != nil {
		return err
	}
	if err := d.checkAliases(node); err != nil {
		return err
	}
	err = node.Decode(new(any))
	cause, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		return err
	case strings.Contains(cause.Message, "already defined"):
		return &Error{d.File, cause.Mark.Line, cause.Message + ". Remove one, or if two documents were joined, put a line of --- between them"}
	}
	return &Error{d.File, max(cause.Mark.Line, d.Line), fmt.Sprintf("this is not valid YAML (%s)", cause.Message)}
}

// IsNull reports whether the value is null, as an empty item of a list is.
func (v Value) IsNull() bool { return len(v.JSON) == 0 || string(v.JSON) == "null" }

// IsListKind reports whether a kind is named as a list is, such as List or PodList.
func IsListKind(kind string) bool { return strings.HasSuffix(kind, "List") }

// Items expands a list. array is the value's items field, or the value itself if it
// is a bare array. Items returns false if array is not a JSON array or null.
func (v Value) Items(array json.RawMessage) ([]Value, bool) {
	var raw []json.RawMessage
	if array != nil && kjson.Unmarshal(array, &raw) != nil {
		return nil, false
	}
	items := make([]Value, len(raw))
	for i, item := range raw {
		items[i] = Value{JSON: item, Place: fmt.Sprintf("%s, item %d", v.Place, i+1)}
	}
	return items, true
}
