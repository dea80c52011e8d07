package install_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/replank/replank/internal/kube/install"
)

func TestSchemasOfInPlaceWorkRefuseWithTheReason(t *testing.T) {
	api := emptyAPI(t)
	crds, err := install.Definitions()
	must(t, err)
	must(t, install.Apply(t.Context(), api, crds))

	const (
		roll, hold, pool = "NodeRoll", "NodeHold", "WorkerPool"
		all              = `pools: [nodes], targets: {all: true}, `
		reboot           = all + `inPlace: {selector: "", reboot: {}}`
		due              = `pools: [nodes], inPlace: {selector: "", reboot: {}, due: [{node: a, bootID: b}]}`
		held             = all + `inPlace: {selector: "", nodes: [a], hold: {}}`
		selects          = `nodeSelector: {a: b}, `
		check            = `checks: [{name: etcd, http: {url: "http://127.0.0.1"}, when: [BeforeDrain%s]}]`
	)
	// Each case creates an object with a spec, and then applies a merge patch to that spec, if it has one.
	for i, c := range []struct{ kind, spec, patch, refusal string }{
		{roll, reboot, `inPlace: {reboot: {image: other}, namespace: other}`, ""},
		{roll, due, `abort: true`, ""},
		{roll, all + `inPlace: {selector: "", reboot: {}, job: {image: a}}`, "", "only one of"},
		{roll, all + `inPlace: {selector: ""}`, "", "needs one of"},
		{roll, `pools: [nodes], inPlace: {selector: "", reboot: {}}`, "", "needs targets.all"},
		{roll, reboot + `, goal: {version: "1.34"}`, "", "no goal"},
		{roll, strings.Replace(reboot, "[nodes]", "[a, b]", 1), "", "one pool name"},
		{roll, all + `inPlace: {selector: "", exec: {digest: reboot}}`, "", "should match"},
		{roll, all + `inPlace: {selector: "", reboot: {}, expectVersion: latest}`, "", "should match"},
		{roll, reboot, `inPlace: {reboot: null, job: {image: a}}`, "does to its nodes cannot change"},
		{roll, reboot, `inPlace: {selector: a=b}`, "nodes of a roll cannot change"},
		{roll, reboot, `inPlace: {nodes: [a]}`, "nodes of a roll cannot change"},
		{roll, due, `inPlace: {due: [{node: a, bootID: c}]}`, "nodes of a roll cannot change"},
		{roll, held, `inPlace: {nodes: [b]}`, "nodes of a roll cannot change"},
		{roll, held, `inPlace: {hold: {remove: true}}`, "does to its nodes cannot change"},
		{roll, reboot, `inPlace: null`, "nor the reverse"},
		{roll, reboot + `, policy: {quorumCheck: etcd, ` + fmt.Sprintf(check, ", AfterRecovery") + `}`, "", ""},
		{roll, reboot + `, policy: {quorumCheck: etcd, ` + fmt.Sprintf(check, "") + `}`, "", "quorumCheck needs"},
		{roll, reboot + `, policy: {quorumCheck: etcd}`, "", "quorumCheck needs"},

		{hold, `node: a`, `remove: false, reason: fan, resumes: 1, overrides: {acceptOutage: [a]}`, ""},
		{hold, `reason: fan`, "", "spec.node: Required"},
		{hold, `node: a`, `node: b`, "node of a hold cannot change"},
		{hold, `node: a`, `remove: true`, "remove cannot change"},
		{hold, `node: a, remove: true`, `remove: null`, "remove cannot change"},

		{pool, selects + `reboot: {period: 30m, image: a, namespace: b}, policy: {maxUnavailable: 2}`, `reboot: null`, ""},
		{pool, selects + `policy: {maxSurge: 1}`, "", ""},
		{pool, `reboot: {}`, "", "reboot needs a nodeSelector"},
		{pool, selects + `reboot: {}, size: 3`, "", "has no cloud"},
		{pool, selects + `reboot: {}, policy: {maxSurge: 1}`, "", "keeps its machine"},
		{pool, selects + `reboot: {}, overrides: {acceptDataLoss: [a]}`, "", "keeps its machine"},
		{pool, selects + `reboot: {period: 1s}`, "", "at least 10s"},
		{pool, selects + `reboot: {period: 1d}`, "", "a day is 24h"},
	} {
		object := &unstructured.Unstructured{}
		must(t, yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: replank.dev/v1alpha1, kind: %s, metadata: {name: case-%d}, spec: {%s}}", c.kind, i, c.spec), object))
		err := install.Strict(api).Create(t.Context(), object)
		if c.patch != "" {
			must(t, err)
			var patch []byte
			patch, err = yaml.YAMLToJSON([]byte("spec: {" + c.patch + "}"))
			must(t, err)
			err = api.Patch(t.Context(), object, client.RawPatch(types.MergePatchType, patch))
		}
		if (err == nil) != (c.refusal == "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s {%s} with {%s}: got %v, want %q", c.kind, c.spec, c.patch, err, c.refusal)
		}
	}
}
