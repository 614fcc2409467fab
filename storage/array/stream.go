package array

import "errors"

// stream serves ascending reads from a decoder that can only go forwards.
type stream struct {
	next  func() ([]byte, error) // the next part of the data, valid until the next call
	chunk []byte
	at    int64 // where chunk starts
}

func (s *stream) ReadAt(p []byte, off int64) (n int, err error) {
	if off < s.at {
		return 0, errors.New("pieces must be read in order")
	}
	for n < len(p) {
		if skip := off + int64(n) - s.at; skip < int64(len(s.chunk)) {
			n += copy(p[n:], s.chunk[skip:])
			continue
		}
		s.at += int64(len(s.chunk))
		s.chunk, err = s.next()
		if err != nil {
			s.chunk = nil
			return n, err
		}
	}
	return n, nil
}

// streamed is an array whose elements come from next, which is dropped, with all it holds, on release.
func streamed(h Header, next func() ([]byte, error)) stored {
	s := &stream{next: next}
	return stored{Header: h, data: s, release: func() {
		*s = stream{next: func() ([]byte, error) { return nil, errors.New("the reader is closed") }}
	}}
}
