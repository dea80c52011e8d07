package dump

import (
	"bufio"
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/replank/replank/internal/manifest/document"
)

// stubPrefix starts what stands in a file's text for an item that was taken out. The item's number follows.
const stubPrefix = `{"replank.dev/item":`

// A stream reads a file line by line, and takes the items out of each list that is laid out as kubectl prints one.
// Each item is parsed alone and kept compressed, so a large list is never in memory whole. An item that cannot
// stand alone stays in the text, and so gets the same result or error as in any other layout.
type stream struct {
	dump *Dump
	file *file
	// text is the file without the items that were taken out. Its lines keep their numbers.
	text []byte
	// item is the text of the item that is being read.
	item []byte

	inYAMLList bool
	// afterBrace is set on the line after a JSON document's first. jsonIndent is that line's indentation.
	afterBrace bool
	jsonIndent string
	inJSONList bool
}

// readText returns a file's decoded text, and puts the items that it has taken out of it in the file.
func (d *Dump) readText(f *file, r io.Reader) ([]byte, error) {
	s := &stream{dump: d, file: f}
	limited := &io.LimitedReader{R: r, N: d.inputBytesLeft + 1}
	lines := bufio.NewReaderSize(document.Decoding(limited), 1<<16)
	for whole := true; ; {
		line, err := lines.ReadSlice('\n')
		switch {
		case whole:
			s.addLine(line)
		case len(s.item) > 0:
			s.item = append(s.item, line...)
		default:
			s.keep(line)
		}
		whole = err == nil
		switch d.inputBytesLeft = limited.N - 1; {
		case d.inputBytesLeft < 0:
			return nil, tooLong(f.name)
		case d.bytesLeft < int64(len(s.item)):
			return nil, tooLarge(f.name)
		case errors.Is(err, io.EOF):
			s.keep(s.item)
			return document.Decode(f.name, s.text)
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return nil, readError(f.name, err)
		}
	}
}

func (s *stream) addLine(line []byte) {
	bare := bytes.TrimRight(line, "\r\n")
	content := bytes.TrimLeft(bare, " \t")
	indent := bare[:len(bare)-len(content)]
	if s.afterBrace {
		s.jsonIndent = string(indent)
	}
	switch {
	case s.inYAMLList && len(s.item) > 0 && (len(indent) > 0 || len(content) == 0 || content[0] == '#'):
		s.item = append(s.item, line...)
	case s.inYAMLList && bytes.HasPrefix(bare, []byte("- ")):
		s.endYAMLItem()
		s.item = append(s.item, line...)
	case s.inJSONList && len(indent) > 2*len(s.jsonIndent) && len(s.item) > 0,
		s.inJSONList && len(indent) == 2*len(s.jsonIndent) && len(s.item) == 0 && string(content) == "{":
		s.item = append(s.item, line...)
	case s.inJSONList && len(indent) == 2*len(s.jsonIndent) && len(s.item) > 0 && bytes.HasPrefix(content, []byte("}")):
		s.item = append(s.item, '}')
		s.endJSONItem()
		s.keep(line[len(indent)+1:])
	default:
		if s.inYAMLList && len(s.item) > 0 {
			s.endYAMLItem()
		}
		s.keep(s.item)
		s.keep(line)
		s.item = s.item[:0]
		s.inYAMLList = string(bare) == "items:"
		s.inJSONList = s.jsonIndent != "" && string(indent) == s.jsonIndent && string(content) == `"items": [`
	}
	s.afterBrace = string(bare) == "{"
}

func (s *stream) endYAMLItem() {
	if len(s.item) > 0 && !document.MayHaveAnchor(s.item) {
		list, err := document.Document{Text: s.item}.Value()
		if err == nil && bytes.HasPrefix(list.JSON, []byte("[{")) && s.takeOut("- ", list.JSON[1:len(list.JSON)-1]) {
			return
		}
	}
	s.keep(s.item)
	s.item = s.item[:0]
}

func (s *stream) endJSONItem() {
	var compact bytes.Buffer
	if json.Compact(&compact, s.item) != nil || !s.takeOut("", compact.Bytes()) {
		s.keep(s.item)
		s.item = s.item[:0]
	}
}

// takeOut puts a stub in the item's place, unless the meaning of the item depends on the text around it.
func (s *stream) takeOut(bullet string, object []byte) bool {
	if bytes.Contains(object, []byte(`"`+rancherNull+`"`)) || bytes.Contains(s.item, []byte(logEnd)) || !json.Valid(object) {
		return false
	}
	packed := s.dump.pack(object)
	s.dump.bytesLeft -= int64(len(packed))
	s.keep(fmt.Appendf(nil, "%s%s%d}", bullet, stubPrefix, len(s.file.items)))
	s.keep(bytes.Repeat([]byte("\n"), bytes.Count(s.item, []byte("\n"))))
	s.file.items, s.item = append(s.file.items, packed), s.item[:0]
	return true
}

func (s *stream) keep(text []byte) {
	s.text = append(s.text, text...)
	s.dump.bytesLeft -= int64(len(text))
}

// itemFor returns the item that a stub stands for, or nil if the value is no stub.
func (f *file) itemFor(value []byte) packedJSON {
	rest, isStub := bytes.CutPrefix(value, []byte(stubPrefix))
	if !isStub {
		return nil
	}
	if n, err := strconv.Atoi(string(bytes.TrimSuffix(rest, []byte("}")))); err == nil && n >= 0 && n < len(f.items) {
		return f.items[n]
	}
	return nil
}

// packedJSON is JSON, compressed to about a third.
type packedJSON []byte

func (d *Dump) pack(data []byte) packedJSON {
	var out bytes.Buffer
	if d.packer == nil {
		d.packer, _ = flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	}
	d.packer.Reset(&out)
	_, _ = d.packer.Write(data) // a Buffer takes every write
	_ = d.packer.Close()
	return bytes.Clone(out.Bytes())
}

func (p packedJSON) unpack() []byte {
	data, _ := io.ReadAll(flate.NewReader(bytes.NewReader(p))) // pack wrote it
	return data
}
