package document

import (
	"bytes"

	"go.yaml.in/yaml/v4"
)

const (
	// Aliases may make a document maxAliasFactor times as large, and add at most maxAliasBytes.
	maxAliasFactor = 100
	maxAliasBytes  = 16 << 20
)

// MayHaveAnchor reports whether YAML text has something that looks like &name. Text without it has no aliases
// that parse, and no other part of its document can refer to it.
func MayHaveAnchor(text []byte) bool {
	inName := func(c byte) bool {
		return c == '_' || c == '-' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')
	}
	for {
		before, after, found := bytes.Cut(text, []byte("&"))
		if !found {
			return false
		}
		if len(after) > 0 && inName(after[0]) && (len(before) == 0 || !inName(before[len(before)-1])) {
			return true
		}
		text = after
	}
}

// checkAliases refuses a document that its aliases would blow up. The YAML libraries count the nodes that aliases
// add, but not their bytes.
func (d Document) checkAliases(root *yaml.Node) error {
	limit := min(maxAliasFactor*len(d.Text), len(d.Text)+maxAliasBytes)
	sizes := map[*yaml.Node]int{}
	var size func(*yaml.Node) int
	size = func(node *yaml.Node) int {
		if node.Kind == yaml.AliasNode {
			// An anchor comes before its aliases. One that contains itself counts as 0, and the decoder refuses it.
			return sizes[node.Alias]
		}
		sum := len(node.Value) + 1
		for _, child := range node.Content {
			sum = min(sum+size(child), limit+1)
		}
		if node.Anchor != "" {
			sizes[node] = sum
		}
		return sum
	}
	if size(root) > limit {
		return &Error{d.File, d.Line, "its aliases make this document too large to read. Write the repeated values out, or use fewer"}
	}
	return nil
}
