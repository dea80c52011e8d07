package document

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSyntaxErrorsHaveTheLineInTheFileAndALikelyFix(t *testing.T) {
	const above = "# comment\n---\na: 1\n---\nb:\n  c: 1\n"
	for text, want := range map[string][2]string{
		"\td: 2\n":                    {"line 7:", "not tabs"},
		" d: 2\n":                     {"line 7:", "Check the indentation"},
		"  d: \"open\n  e: 3\n":       {"starts on line 7", "Close the quote"},
		"<<<<<<< HEAD\nd: 2\n":        {"line 7", "merge conflict"},
		"---\n// note\n{\n\"d\": 1}":  {"line 10:", "Remove the // comment"},
		"  c: 2\n":                    {"line 7:", "already defined at line 6"},
		"  d: \x1b[0m\n":              {"control characters", "plain text"},
		"  d: *nowhere\n":             {"line 7:", "nowhere"},
		"%YAML 1.1\nd: 2\n":           {"line 8:", "not valid YAML"},
		"---\n{\"d\": 1\n\"e\": 2}\n": {"line 9:", "not valid JSON"},
	} {
		documents, err := Read("a.yaml", []byte(above+text))
		if err != nil {
			t.Fatal(err)
		}
		_, err = documents[len(documents)-1].Value()
		if err == nil || !strings.HasPrefix(err.Error(), "a.yaml: line ") || !strings.Contains(err.Error(), want[0]) || !strings.Contains(err.Error(), want[1]) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestNodeOfJSONKeepsEscapedTextAndLines(t *testing.T) {
	documents, err := Read("a.json", []byte("{}\n[\n\t\"\\ud83d\\ude00 \\/ \\\\ \\\" \u0085 \x7f\"]"))
	if err != nil || len(documents) != 2 {
		t.Fatalf("got %v, %v", documents, err)
	}
	node, err := documents[1].Node()
	if err != nil {
		t.Fatal(err)
	}
	if item := node.Content[0]; item.Value != "\U0001f600 / \\ \" \u0085 \x7f" || item.Line != 3 {
		t.Errorf("got %q on line %d", item.Value, item.Line)
	}
}

func TestReadOneReadsOneDocumentOrSaysWhyNot(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\r\n":             "",
		"{name: a}":               "",
		"# caf\xe9\nname: a\n":    "",
		"name: caf\xe9\n":         "not UTF-8",
		"naem: a\n":               `unknown field "naem"`,
		"name: a\n---\nname: b\n": "holds 2",
	} {
		path := filepath.Join(t.TempDir(), "policy.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var got struct {
			Name string `json:"name"`
		}
		err := ReadOne(path, &got)
		if (err == nil) != (want == "") || (err == nil && got.Name != "a") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %q, %v, want %q", text, got.Name, err, want)
		}
	}
}

func TestOneLongStringAliasedManyTimesIsRefused(t *testing.T) {
	long, aliases := strings.Repeat("x", 400_000), strings.Repeat("*a, ", 20_000)
	for _, text := range []string{"a: &a " + long + "\nb: [" + aliases + "]\n", `{"a":&a ` + long + ", b: [" + aliases + "]}"} {
		documents, err := Read("a.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := documents[0].Value(); err == nil || !strings.Contains(err.Error(), "its aliases make this document too large") {
			t.Errorf("got %v", err)
		}
	}
}
