package array

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/flate"
)

func openNPZ(file io.ReaderAt, size int64, o ReadOptions) (stored, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return stored{}, fmt.Errorf("it is truncated, or not an .npz file: %w", err)
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	member, err := findMember(archive, o.Member)
	if err != nil {
		return stored{}, err
	}
	s, err := openMember(file, size, member, o)
	return s, named("member "+excerpt(memberName(member)), err)
}

func memberName(f *zip.File) string { return strings.TrimSuffix(f.Name, ".npy") }

func findMember(archive *zip.Reader, name string) (*zip.File, error) {
	if name == "" && len(archive.File) == 1 {
		return archive.File[0], nil
	}
	const maxListed = 20
	var names []string
	for i, f := range archive.File {
		switch {
		case name != "" && (f.Name == name || memberName(f) == name):
			return f, nil
		case i < maxListed:
			names = append(names, excerpt(memberName(f)))
		case i == maxListed:
			names = append(names, "…")
		}
	}
	switch list := strings.Join(names, ", "); {
	case list == "":
		return nil, errors.New("it holds no arrays")
	case name == "":
		return nil, fmt.Errorf(`it holds several arrays; choose one with member = "name": %s`, list)
	default:
		return nil, fmt.Errorf("it has no member %q; it holds %s", name, list)
	}
}

func openMember(file io.ReaderAt, size int64, member *zip.File, o ReadOptions) (stored, error) {
	length := int64(min(member.UncompressedSize64, maxBytes))
	start, err := member.DataOffset()
	switch {
	case err != nil:
		return stored{}, asTruncation(err)
	case member.Flags&1 != 0:
		return stored{}, errors.New("it is encrypted")
	case member.Method == zip.Store && length > size-start:
		return stored{}, errTruncated
	case member.Method == zip.Store && len(o.Slice) > 0: // the checksum would cost a pass over all of it for each slice
		return openNPY(io.NewSectionReader(file, start, length), length, o)
	}
	head, err := readNPYHeader(inflate(member, length), length)
	if err != nil {
		return stored{}, err
	}
	// Turning an array takes one pass for each band, which would decompress it again and again.
	if head.fortran && length > bandBytes {
		unpacked := &spool{member: member}
		s, err := head.array(unpacked, length, o)
		s.parallel, s.release = false, unpacked.close
		return s, err
	}
	s, err := head.array(inflate(member, length), length, o)
	s.parallel = false
	return s, err
}

// inflate reads a member, compressed or not, and verifies its checksum before it hands out the last bytes.
func inflate(member *zip.File, left int64) *stream {
	var r io.Reader
	var buffer []byte
	return &stream{next: func() (chunk []byte, err error) {
		if r == nil {
			if r, err = member.Open(); err != nil {
				return nil, err
			}
			buffer = make([]byte, min(left, 64<<10))
		}
		if left == 0 {
			return nil, io.EOF
		}
		chunk = buffer[:min(left, int64(len(buffer)))]
		_, err = io.ReadFull(r, chunk)
		if left -= int64(len(chunk)); err == nil && left == 0 {
			_, err = io.Copy(io.Discard, r)
		}
		return chunk, err
	}}
}

// spool decompresses a member, on first use, into a temporary file that has no name.
type spool struct {
	member *zip.File
	file   *os.File
	err    error
}

func (s *spool) ReadAt(p []byte, off int64) (int, error) {
	if s.file == nil && s.err == nil {
		s.err = s.fill()
	}
	if s.err != nil {
		return 0, fmt.Errorf("unpacking it to a temporary file: %w", s.err)
	}
	return s.file.ReadAt(p, off)
}

func (s *spool) fill() error {
	r, err := s.member.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	if s.file, err = os.CreateTemp("", "clbatch-npz-"); err != nil {
		return err
	}
	if err := os.Remove(s.file.Name()); err != nil {
		return err
	}
	_, err = io.Copy(s.file, r)
	return err
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
	}
}
