package document

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func toUTF8() transform.Transformer { return unicode.BOMOverride(unicode.UTF8.NewDecoder()) }

// Decoding converts a stream to UTF-8 as Decode does, but leaves its line ends as they are.
func Decoding(r io.Reader) io.Reader { return transform.NewReader(r, toUTF8()) }

// Decode returns a file's content as UTF-8 with Unix line ends. The file is UTF-8
// unless a byte-order mark says that it is UTF-16, which is what a redirect in
// Windows PowerShell writes.
func Decode(file string, data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(toUTF8(), data)
	if err != nil {
		return nil, &Error{File: file, Message: err.Error()}
	}
	// Files that were concatenated keep their byte-order marks, at the start of a line.
	for _, lineEnd := range []string{"\r\n", "\r", "\n\ufeff"} {
		// ReplaceAll would copy a large dump even if it had nothing to replace.
		if bytes.Contains(text, []byte(lineEnd)) {
			text = bytes.ReplaceAll(text, []byte(lineEnd), []byte("\n"))
		}
	}
	return text, nil
}

// splitAtMarkers returns the non-empty parts between YAML's document markers, each
// from its first line that is not a comment. Unlike apimachinery's YAML reader, it
// keeps their line numbers.
func splitAtMarkers(file string, text []byte) []Document {
	var parts []Document
	start, offset, number := -1, 0, 0
	for line := range bytes.Lines(text) {
		number++
		from := offset
		offset += len(line)
		if isMarker(line) {
			start, from, line = -1, from+len("---"), line[len("---"):]
		}
		if start < 0 {
			if trimmed := bytes.TrimSpace(line); len(trimmed) == 0 || trimmed[0] == '#' || line[0] == '%' {
				continue
			}
			start = from
			parts = append(parts, Document{File: file, Line: number})
		}
		parts[len(parts)-1].Text = text[start:offset]
	}
	return parts
}

func isMarker(line []byte) bool {
	return (bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("..."))) &&
		(len(line) == 3 || line[3] == ' ' || line[3] == '\t' || line[3] == '\n')
}
