package manifest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/manifest/admission"
	"github.com/replank/replank/internal/manifest/document"
	"github.com/replank/replank/internal/manifest/spelling"
)

// maxProblems is the number of problems after which reading stops.
const maxProblems = 20

// A reader turns files into validated objects, and collects their problems.
type reader struct {
	rules map[string]*admission.Rules

	documents []Document
	problems  Problems
	// declared holds each document by its Name.
	declared map[string]Document

	// file is the name of the file being read.
	file string
	// lines maps the field paths of the object being read to their lines.
	lines map[string]int
	// bytesLeft is how many more bytes all the objects may have together, and
	// objectBytesLeft how many more the object being read may have.
	bytesLeft, objectBytesLeft int
}

func newReader(rules map[string]*admission.Rules) *reader {
	return &reader{rules: rules, declared: map[string]Document{}, bytesLeft: MaxBytes}
}

func (r *reader) read(ctx context.Context, files []file) ([]Document, error) {
	var names []string
	for _, f := range files {
		r.file, names = f.name, append(names, f.name)
		r.readFile(ctx, f)
	}
	switch {
	case len(r.problems) > 0:
		return nil, r.problems[:min(len(r.problems), maxProblems)]
	case len(r.documents) == 0:
		return nil, fmt.Errorf("there is no object in %s", strings.Join(names, ", "))
	}
	return r.documents, nil
}

func (r *reader) readFile(ctx context.Context, f file) {
	documents, err := document.Read(f.name, f.data)
	r.recordError(err)
	for _, doc := range documents {
		if r.stopped() {
			return
		}
		if node, err := doc.Node(); err != nil {
			r.recordError(err)
		} else {
			r.readValue(ctx, node, 0)
		}
	}
}

// recordError records an error of package document, all of which have a position.
func (r *reader) recordError(err error) {
	if e, ok := errors.AsType[*document.Error](err); ok {
		r.problems = append(r.problems, Problem(*e))
	}
}

// stopped reports whether the input is too large, or has too many problems to read on.
func (r *reader) stopped() bool { return r.bytesLeft < 0 || len(r.problems) >= maxProblems }

func (r *reader) problem(line int, format string, args ...any) {
	p := Problem{File: r.file, Line: line, Message: fmt.Sprintf(format, args...)}
	if !r.stopped() && !slices.Contains(r.problems, p) {
		r.problems = append(r.problems, p)
	}
}

// readValue reads an object, or each object of an array or a List.
func (r *reader) readValue(ctx context.Context, node *yaml.Node, depth int) {
	r.objectBytesLeft = document.MaxObjectBytes
	if node = r.visit(node, depth); node == nil || isNull(node) {
		return
	}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			r.readValue(ctx, item, depth+1)
		}
		return
	}
	if node.Kind != yaml.MappingNode {
		r.problem(node.Line, "%s is not a Kubernetes object, which has an apiVersion, a kind and so on", describe(node))
		return
	}
	before := len(r.problems)
	fields := r.entries(node, depth)
	kind := find(fields, "kind")
	switch {
	case len(r.problems) > before:
	case kind == nil:
		r.reportMissing(node, fields, "kind")
	case document.IsListKind(kind.value.Value) && find(fields, "items") != nil:
		r.readValue(ctx, find(fields, "items").value, depth+1)
	case r.checkKind(kind, node, fields):
		r.object(ctx, kind.value.Value, node, depth)
	}
}

// reportMissing records that a required top-level field is missing or misspelled.
func (r *reader) reportMissing(node *yaml.Node, fields []entry, name string) {
	for _, field := range fields {
		if spelling.Nearest(field.key.Value, []string{name}) != "" {
			r.problem(field.key.Line, "unknown field %q. Did you mean %q?", field.key.Value, name)
			return
		}
	}
	r.problem(node.Line, "this document has no %s", name)
}

// checkKind records a problem and returns false unless the kind and apiVersion are ones that can
// be declared.
func (r *reader) checkKind(kind *entry, node *yaml.Node, fields []entry) bool {
	kinds, name := []string{"WorkerPool", "ClusterAddon", "ZFSPool", "ConfigMap"}, kind.value.Value
	version, want := find(fields, "apiVersion"), v1alpha1.GroupVersion().String()
	if name == "ConfigMap" {
		want = "v1"
	}
	switch nearest := spelling.Nearest(name, kinds); {
	case name == "NodeRoll" || name == "NodeReplacement":
		r.problem(kind.key.Line, "a %s is a single run, not a state to declare. Start one with `replank roll` or `kubectl create`, or give a WorkerPool a new version", name)
	case name == "NodeHold":
		r.problem(kind.key.Line, "a NodeHold lasts for one piece of work, and is not a state to declare. Create it with `replank hold` or `kubectl create`")
	case nearest == "":
		r.problem(kind.key.Line, "the kind %s is not for replank, which takes WorkerPool, ClusterAddon, ZFSPool and an add-on's ConfigMaps. Apply it with kubectl, or put it among a ClusterAddon's manifests",
			describe(kind.value))
	case nearest != name:
		r.problem(kind.key.Line, "unknown kind %q. Did you mean %q?", name, nearest)
	case version == nil:
		r.reportMissing(node, fields, "apiVersion")
	case version.value.Value != want:
		r.problem(version.key.Line, "the apiVersion of a %s is %s, not %s", name, want, describe(version.value))
	default:
		return true
	}
	return false
}

func (r *reader) object(ctx context.Context, kind string, node *yaml.Node, depth int) {
	before, rules := len(r.problems), r.rules[kind]
	r.lines = map[string]int{}
	content, ok := r.value(node, schemaOf(rules), "", depth).(map[string]any)
	if !ok || len(r.problems) > before {
		return
	}
	doc := Document{Object: &unstructured.Unstructured{Object: content}, File: r.file, Line: node.Line, lines: r.lines}
	dropServerFields(doc.Object)
	first, repeated := r.declared[doc.Name()]
	switch {
	case doc.Object.GetName() == "":
		r.problem(node.Line, "this %s has no metadata.name", kind)
	case repeated:
		r.problems = append(r.problems, doc.Problem("", fmt.Sprintf("it is declared twice: first at %s:%d. Remove one", first.File, first.Line)))
	case rules == nil && doc.Object.GetNamespace() == "":
		r.problems = append(r.problems, doc.Problem("metadata", "it has no metadata.namespace. Give the one that its add-on names"))
	default:
		r.declared[doc.Name()], r.documents = doc, append(r.documents, doc)
		if rules != nil {
			_, errs := rules.Admit(ctx, doc.Object)
			for _, err := range errs {
				r.problems = append(r.problems, doc.Problem(err.Field, admission.Explain(err)))
			}
		}
	}
}

// dropServerFields removes what `kubectl get` prints or kustomize adds, and is not part of a
// declaration: the namespace of a cluster-scoped object, and replank's and kubectl's
// bookkeeping.
func dropServerFields(object *unstructured.Unstructured) {
	if object.GetKind() != "ConfigMap" {
		object.SetNamespace("")
	}
	for _, key := range []string{corev1.LastAppliedConfigAnnotation, v1alpha1.RequestAnnotation} {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", key)
	}
	if len(object.GetAnnotations()) == 0 {
		object.SetAnnotations(nil)
	}
	others := slices.DeleteFunc(object.GetFinalizers(), func(name string) bool { return strings.HasPrefix(name, v1alpha1.Group+"/") })
	object.SetFinalizers(append([]string(nil), others...))
}
