package route

import (
	"encoding/binary"
	"path"
	"strings"

	"github.com/briskhttp/brisk/internal/arena"
)

// Clean removes the empty and the dot segments of a path, and keeps a final slash.
func Clean(p string) string {
	if p != "" && p[0] == '/' && !suspect(arena.View(p)) {
		return p
	}
	clean := path.Clean("/" + p)
	if clean != "/" && strings.HasSuffix(p, "/") {
		clean += "/"
	}
	return clean
}

// suspect reports whether a slash is followed by a slash or a dot, which differ
// only in their lowest bit. It looks at eight pairs of bytes at a time.
func suspect(p []byte) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	if len(p) <= 8 {
		return suspectByBytes(p)
	}
	var zeros uint64
	for i := 0; i < len(p)-1; i += 8 {
		pairs := p[min(i, len(p)-9):]
		misses := (binary.LittleEndian.Uint64(pairs) ^ ones*'/') | ((binary.LittleEndian.Uint64(pairs[1:]) | ones) ^ ones*'/')
		zeros |= (misses - ones) &^ misses
	}
	return zeros&tops != 0
}

func suspectByBytes(p []byte) bool {
	for i := 1; i < len(p); i++ {
		if p[i-1] == '/' && p[i]|1 == '/' {
			return true
		}
	}
	return false
}
