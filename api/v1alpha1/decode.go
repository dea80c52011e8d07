package v1alpha1

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// NonNegativeInt32 is an int32 for which the schema accepts only values from 0 to the type's maximum.
//
// +kubebuilder:validation:Minimum=0
// +kubebuilder:validation:Maximum=2147483647
type NonNegativeInt32 = int32

// NonNegativeInt64 is the same for an int64. The maximum is the largest integer that a float64 holds exactly.
//
// +kubebuilder:validation:Minimum=0
// +kubebuilder:validation:Maximum=9007199254740991
type NonNegativeInt64 = int64

// Clients decode a list as a whole, and a watch ends at its first decoding error. One object that does not
// fit its Go type would therefore hide every other object of its kind. To prevent that, the UnmarshalJSON
// methods below drop a field that they cannot decode, and name it in Unreadable. The schema rejects such
// values, but an object may have been stored under an earlier schema.

// UnmarshalJSON drops the fields that it cannot decode, and names the first in Unreadable.
func (r *NodeRoll) UnmarshalJSON(data []byte) (err error) {
	type plain NodeRoll
	r.Unreadable, err = decode(data, (*plain)(r))
	r.Spec.Policy.Clamp()
	return err
}

// UnmarshalJSON drops the fields that it cannot decode, and names the first in Unreadable.
func (r *NodeReplacement) UnmarshalJSON(data []byte) (err error) {
	type plain NodeReplacement
	r.Unreadable, err = decode(data, (*plain)(r))
	return err
}

// UnmarshalJSON drops the fields that it cannot decode, and names the first in Unreadable.
func (h *NodeHold) UnmarshalJSON(data []byte) (err error) {
	type plain NodeHold
	h.Unreadable, err = decode(data, (*plain)(h))
	h.Spec.Policy.Clamp()
	return err
}

// UnmarshalJSON drops the fields that it cannot decode, and names the first in Unreadable.
func (p *WorkerPool) UnmarshalJSON(data []byte) (err error) {
	type plain WorkerPool
	p.Unreadable, err = decode(data, (*plain)(p))
	p.Spec.Policy.Clamp()
	return err
}

// UnmarshalJSON drops the fields that it cannot decode, and names the first in Unreadable.
func (a *ClusterAddon) UnmarshalJSON(data []byte) (err error) {
	type plain ClusterAddon
	a.Unreadable, err = decode(data, (*plain)(a))
	a.Spec.Interval = clamp(a.Spec.Interval)
	return err
}

// UnmarshalJSON drops the fields that it cannot decode, and names the first in Unreadable.
func (p *ZFSPool) UnmarshalJSON(data []byte) (err error) {
	type plain ZFSPool
	p.Unreadable, err = decode(data, (*plain)(p))
	return err
}

// decode decodes as much of data as it can, and returns the path of the first field that it dropped, with
// the error. A number that is too large for an int32 is not dropped, but becomes math.MaxInt32.
func decode[T any](data []byte, into *T) (unreadable string, err error) {
	if err = kjson.Unmarshal(data, into); err == nil {
		return "", nil
	}
	var tree map[string]any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&tree) != nil {
		return "", err
	}
	var s lenientDecoder
	s.fields(tree, reflect.TypeFor[T](), "")
	if data, err = json.Marshal(tree); err != nil {
		return "", err
	}
	*into = *new(T)
	return s.unreadable, kjson.Unmarshal(data, into)
}

type lenientDecoder struct{ unreadable string }

func (s *lenientDecoder) fields(object map[string]any, t reflect.Type, path string) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if value, present := object[name]; name == "" && field.Anonymous {
			s.fields(object, field.Type, path)
		} else if present {
			object[name] = s.value(value, field.Type, strings.TrimPrefix(path+"."+name, "."))
		}
	}
}

// value returns the part of a decoded JSON value that fits the type t, or nil if nothing does.
func (s *lenientDecoder) value(value any, t reflect.Type, path string) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	err := fits(value, t)
	if err == nil {
		return value
	}
	switch v := value.(type) {
	case json.Number:
		if n, _ := v.Float64(); n > math.MaxInt32 && fits(math.MaxInt32, t) == nil {
			return math.MaxInt32
		}
	case []any:
		for i := 0; t.Kind() == reflect.Slice && i < len(v); i++ {
			v[i] = s.value(v[i], t.Elem(), fmt.Sprintf("%s[%d]", path, i))
		}
	case map[string]any:
		if t.Kind() == reflect.Struct {
			s.fields(v, t, path)
		} else if t.Kind() == reflect.Map {
			for _, key := range slices.Sorted(maps.Keys(v)) {
				v[key] = s.value(v[key], t.Elem(), path+"."+key)
			}
		}
	}
	if fits(value, t) == nil {
		return value
	}
	if s.unreadable == "" {
		s.unreadable = fmt.Sprintf("%s: %v", path, err)
	}
	return nil
}

func fits(value any, t reflect.Type) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return kjson.Unmarshal(data, reflect.New(t).Interface())
}
