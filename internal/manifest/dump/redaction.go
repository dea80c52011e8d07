package dump

import (
	"bytes"

	"sigs.k8s.io/yaml"

	"github.com/replank/replank/internal/manifest/document"
)

// redacted is what troubleshoot.sh puts in place of secrets and, in older
// releases, of every IP address.
const redacted = "***HIDDEN***"

// repairRedaction makes one of troubleshoot.sh's YAML arrays of custom resources
// readable, and returns any other document unchanged. That tool redacts them as plain
// text, so a value may start like an alias, and keys that differed only by an IP
// address become equal.
func repairRedaction(doc document.Document) document.Document {
	if !bytes.HasPrefix(doc.Text, []byte("- ")) || !bytes.Contains(doc.Text, []byte(redacted)) || document.MayHaveAnchor(doc.Text) {
		return doc
	}
	if data, err := yaml.YAMLToJSON(bytes.ReplaceAll(doc.Text, []byte(redacted), []byte("HIDDEN"))); err == nil {
		doc.Text, doc.IsJSON = data, true
	}
	return doc
}
