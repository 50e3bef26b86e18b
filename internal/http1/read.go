package http1

import "io"

// A Source is a connection's buffered input.
type Source interface {
	// Unread returns what is in the buffer, and Skip consumes the first n bytes of that.
	Unread() []byte
	Skip(n int)
	// Fill waits for more input. The next plain bytes of that are data with no
	// framing, so it may read them straight into dst, and then returns how many.
	Fill(dst []byte, plain int64) (direct int, err error)
}

// Read returns some of the body, with io.EOF if that is the last of it. After an
// error it must not be called again.
func (d *BodyDecoder) Read(dst []byte, src Source) (int, error) {
	for {
		n, used, err := d.Decode(dst, src.Unread())
		src.Skip(used)
		if err == nil && !d.Done() && n == 0 && len(dst) > 0 {
			n, err = src.Fill(dst, d.Plain())
			if n > 0 {
				d.Took(n)
				err = nil
			}
		}
		switch {
		case err == io.EOF:
			return n, io.ErrUnexpectedEOF
		case err == nil && d.Done():
			return n, io.EOF
		case err != nil || n > 0 || len(dst) == 0:
			return n, err
		}
	}
}

// Discard drops the part of the body that is in src, and returns how many bytes
// of src that was.
func (d *BodyDecoder) Discard(src []byte) (used int, err error) {
	var scratch [512]byte
	for err == nil && !d.Done() && used < len(src) {
		var n int
		_, n, err = d.Decode(scratch[:], src[used:])
		used += n
	}
	return used, err
}
