package middleware

// The cache's records outlive the program that wrote them. Each is a version,
// its fields, and a CRC-32 of both. Numbers are varints; strings and lists follow
// their length. A record that is corrupt or of another version reads as absent.

import (
	"encoding/binary"
	"hash/crc32"
	"time"
)

// recordVersion must change whenever a record's layout or meaning does.
const recordVersion = 1

func encodeIndex(index cacheIndex) []byte {
	b := appendText([]byte{recordVersion}, index.generation)
	return appendChecksum(appendTime(appendList(b, index.vary), index.expires))
}

func decodeIndex(record []byte) cacheIndex {
	r := newRecordReader(record)
	index := cacheIndex{generation: r.text(), vary: r.list(), expires: r.time()}
	if r.corrupt || len(r.rest) > 0 {
		return cacheIndex{}
	}
	return index
}

func encodeResponse(e *cachedResponse) []byte {
	b := append(make([]byte, 0, 512+len(e.body)), recordVersion)
	b = appendFlag(binary.AppendUvarint(b, uint64(e.status)), e.public)
	b = appendTime(appendTime(b, e.generated), e.expires)
	b = binary.AppendUvarint(b, uint64(len(e.fields)))
	for _, f := range e.fields {
		b = appendFlag(appendList(appendText(b, f.name), f.values), f.added)
	}
	return appendChecksum(append(b, e.body...))
}

func decodeResponse(record []byte) *cachedResponse {
	r := newRecordReader(record)
	e := &cachedResponse{status: int(r.number()), public: r.flag(), generated: r.time(), expires: r.time()}
	for range r.length() {
		e.fields = append(e.fields, cachedField{name: r.text(), values: r.list(), added: r.flag()})
	}
	e.body = r.rest
	if r.corrupt || !cacheableStatus(e.status) {
		return nil
	}
	return e
}

func appendList(b []byte, list []string) []byte {
	b = binary.AppendUvarint(b, uint64(len(list)))
	for _, s := range list {
		b = appendText(b, s)
	}
	return b
}

func appendTime(b []byte, t time.Time) []byte { return binary.AppendUvarint(b, uint64(t.UnixMicro())) }

func appendFlag(b []byte, on bool) []byte {
	if on {
		return append(b, 1)
	}
	return append(b, 0)
}

func appendChecksum(b []byte) []byte { return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)) }

func newRecordReader(record []byte) *recordReader {
	end := len(record) - crc32.Size
	if end < 1 || record[0] != recordVersion || binary.BigEndian.Uint32(record[end:]) != crc32.ChecksumIEEE(record[:end]) {
		return &recordReader{corrupt: true}
	}
	return &recordReader{rest: record[1:end]}
}

// A recordReader takes fields off a record. Once corrupt, it gives zero values.
type recordReader struct {
	rest    []byte
	corrupt bool
}

func (r *recordReader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		*r = recordReader{corrupt: true}
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// length reads a count of items that each take at least a byte.
func (r *recordReader) length() int {
	n := r.number()
	if n > uint64(len(r.rest)) {
		*r = recordReader{corrupt: true}
		return 0
	}
	return int(n)
}

func (r *recordReader) flag() bool      { return r.number() != 0 }
func (r *recordReader) time() time.Time { return time.UnixMicro(int64(r.number())) }

func (r *recordReader) text() string {
	n := r.length()
	s := string(r.rest[:n])
	r.rest = r.rest[n:]
	return s
}

func (r *recordReader) list() (list []string) {
	for range r.length() {
		list = append(list, r.text())
	}
	return list
}
