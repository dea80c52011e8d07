package dump

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// awkwardNodes have values that look like the layout around them, and lines longer than the reader's buffer.
func awkwardNodes() (nodes []corev1.Node) {
	for i := range 30 {
		nodes = append(nodes, corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprintf("n%02d", i), Annotations: map[string]string{
				"script": "items:\n- a\n\n# b\n        },\n\n", "long": strings.Repeat("é", 1<<16), "url": "?a=1&b=2 && c",
			},
		}})
	}
	return nodes
}

func TestListAsKubectlPrintsItIsNotHeldWhole(t *testing.T) {
	nodes := awkwardNodes()
	list := map[string]any{"apiVersion": "v1", "kind": "List", "items": nodes}
	asJSON, err := json.MarshalIndent(list, "", "    ")
	must(t, err)
	asYAML, err := yaml.Marshal(list)
	must(t, err)
	for name, text := range map[string]string{
		"JSON": string(asJSON), "YAML": string(asYAML),
		"JSON from PowerShell": utf16(unicode.LittleEndian, unicode.UseBOM, string(asJSON)),
		"YAML from PowerShell": utf16(unicode.LittleEndian, unicode.UseBOM, string(asYAML)),
	} {
		t.Run(name, func(t *testing.T) {
			d := newDump(scheme.Scheme)
			d.bytesLeft = int64(len(asYAML) / 10)
			must(t, d.addInput("in", strings.NewReader(text)))

			var all []corev1.Node
			d = read(t, text)
			for page := (corev1.NodeList{}); len(all) == 0 || page.Continue != ""; all = append(all, page.Items...) {
				if must(t, d.List(t.Context(), &page, client.Limit(7), client.Continue(page.Continue))); len(page.Items) > 7 {
					t.Fatalf("a page has %d items", len(page.Items))
				}
			}
			if !cmp.Equal(nodes, all) {
				t.Errorf("got %d nodes that differ from the %d in the dump", len(all), len(nodes))
			}
		})
	}
}

func TestItemsMayShareAnAnchor(t *testing.T) {
	d := read(t, "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Node\n  metadata: {name: a, labels: &same {k: v}}\n"+
		"- apiVersion: v1\n  kind: Node\n  metadata: {name: b, labels: *same}\nkind: List\n")
	var nodes corev1.NodeList
	if must(t, d.List(t.Context(), &nodes, client.MatchingLabels{"k": "v"})); len(nodes.Items) != 2 {
		t.Errorf("got %v", nodes.Items)
	}
}

func TestErrorAfterOtherItemsHasItsLine(t *testing.T) {
	broken := strings.Replace(yamlList, "    name: a\n", "    name: a\n    name: c\n", 1)
	wantError(t, newDump(scheme.Scheme).addInput("in", strings.NewReader(broken)), "in: line 15: ")
}

func TestInputIsLimited(t *testing.T) {
	d := newDump(scheme.Scheme)
	d.inputBytesLeft = int64(len(yamlList) - 1)
	wantError(t, d.addInput("in", strings.NewReader(yamlList)), "over the limit of 8 GiB")
}
