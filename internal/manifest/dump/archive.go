package dump

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/replank/replank/internal/manifest/document"
)

const tarBlock = 512

// addInput adds the one file or stream that the user gave. A stream has no name, so an archive
// is recognized by its magic number. Nothing is written to disk, so an entry's path or link
// cannot reach any real file.
func (d *Dump) addInput(name string, input io.Reader) error {
	r := bufio.NewReader(input)
	if hasSignature(r, 0, "PK\x03\x04") {
		return d.addZip(name, input, r)
	}
	if hasSignature(r, 0, "\x1f\x8b") {
		expanded, err := gzip.NewReader(r)
		if err != nil {
			return readError(name, err)
		}
		r = bufio.NewReader(expanded)
	}
	if hasSignature(r, 257, "ustar\x00") || hasSignature(r, 257, "ustar  \x00") {
		return d.addTar(name, r)
	}
	return d.add(&file{name: name}, r)
}

// hasSignature returns false on a read error. The read that follows reports that error.
func hasSignature(r *bufio.Reader, offset int, signature string) bool {
	head, err := r.Peek(offset + len(signature))
	return err == nil && string(head[offset:]) == signature
}

func (d *Dump) addTar(name string, r io.Reader) error {
	limited := &io.LimitedReader{R: r, N: d.archiveBytesLeft}
	err := d.addTarEntries(name, limited)
	if limited.N == 0 {
		return expandsTooFar(name)
	}
	return err
}

func (d *Dump) addTarEntries(name string, r *io.LimitedReader) error {
	archive := tar.NewReader(r)
	for {
		before := r.N
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && before-r.N < 2*tarBlock:
			// Package tar accepts an archive without its two final empty blocks, but such an archive
			// is truncated.
			return readError(name, io.ErrUnexpectedEOF)
		case errors.Is(err, io.EOF):
			// Read to the end, since only then does gzip verify its checksum.
			return discard(name, r)
		case err != nil:
			return readError(name, err)
		case header.Typeflag == tar.TypeXGlobalHeader:
			continue
		}
		mode := header.FileInfo().Mode()
		if header.Typeflag == tar.TypeLink {
			mode |= fs.ModeSymlink
		}
		open := func() (io.ReadCloser, error) { return io.NopCloser(archive), nil }
		if err := d.addEntry(name, header.Name, mode, uint64(header.Size), open); err != nil {
			return err
		}
		if err := discard(name, archive); err != nil {
			return err
		}
	}
}

func discard(name string, r io.Reader) error {
	if _, err := io.Copy(io.Discard, r); err != nil {
		return readError(name, err)
	}
	return nil
}

func (d *Dump) addZip(name string, input, buffered io.Reader) error {
	at, size, err := d.randomAccess(name, input, buffered)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(at, size)
	if err != nil {
		return readError(name, err)
	}
	for _, entry := range archive.File {
		// Some Windows tools write backslashes in entry names.
		entryName := strings.ReplaceAll(entry.Name, `\`, "/")
		if err := d.addEntry(name, entryName, entry.Mode(), entry.UncompressedSize64, entry.Open); err != nil {
			return err
		}
	}
	return nil
}

// randomAccess buffers a pipe in memory, because a zip archive's index is at its end.
func (d *Dump) randomAccess(name string, input, buffered io.Reader) (io.ReaderAt, int64, error) {
	if f, ok := input.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			return f, info.Size(), nil
		}
	}
	data, err := d.readAll(name, buffered)
	return bytes.NewReader(data), int64(len(data)), err
}

// addEntry checks the limits against the size that the archive declares, before expanding
// anything. Neither the tar nor the zip reader returns more than that size.
func (d *Dump) addEntry(archive, entry string, mode fs.FileMode, size uint64, open func() (io.ReadCloser, error)) error {
	if size > uint64(d.archiveBytesLeft) {
		return expandsTooFar(archive)
	}
	d.archiveBytesLeft -= int64(size)
	inside := path.Clean("/" + entry)
	name := archive + inside
	switch {
	case mode.IsDir() || strings.HasSuffix(entry, "/") || strings.Contains(inside, "/."):
		return nil
	case !mode.IsRegular() || !document.IsYAMLOrJSON(entry):
		d.PassedOver.add(name)
		return nil
	case int64(size) > d.inputBytesLeft:
		return tooLong(name)
	}
	r, err := open()
	if err != nil {
		return readError(name, err)
	}
	defer r.Close()
	return d.add(&file{name: name, inBundle: true}, r)
}

func expandsTooFar(name string) error {
	return fmt.Errorf("%s expands to more than %d GiB. Unpack its .yaml and .json files, and give their folder", name, maxExpandedBytes>>30)
}

func readError(name string, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, zip.ErrFormat) {
		return fmt.Errorf("%s: %w. Was the file cut short?", name, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}
