package message

import (
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func plainSkipValue(b []byte, i int) int {
	for i < len(b) && (b[i] == '\t' || b[i] >= ' ' && b[i] != 0x7f) {
		i++
	}
	return i
}

func plainSkipTarget(b []byte, i int) int {
	for i < len(b) && b[i] > ' ' && b[i] != 0x7f {
		i++
	}
	return i
}

func TestWordScansAgreeWithPlainOnes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	edges := []byte{0, 8, '\t', '\n', '\r', 0x1f, ' ', '!', 0x7e, 0x7f, 0x80, 0x9f, 0xa0, 0xa1, 0xff}
	for c := range 256 {
		for range 300 {
			b := []byte(strings.Repeat("a", 1+rng.IntN(40)))
			for range rng.IntN(4) {
				b[rng.IntN(len(b))] = edges[rng.IntN(len(edges))]
			}
			b[rng.IntN(len(b))] = byte(c)
			from := rng.IntN(len(b) + 1)
			if SkipValue(b, from) != plainSkipValue(b, from) || SkipTarget(b, from) != plainSkipTarget(b, from) {
				t.Fatalf("%q from %d", b, from)
			}
		}
	}
}

func BenchmarkSkipValue(b *testing.B) {
	value := []byte("Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36\r\n")
	for name, skip := range map[string]func([]byte, int) int{"words": SkipValue, "bytes": plainSkipValue} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				skip(value, 0)
			}
		})
	}
}

func TestEqualFoldFoldsOnlyASCIILetters(t *testing.T) {
	for a := range 256 {
		for b := range 256 {
			x, y := string([]byte{byte(a)}), string([]byte{byte(b)})
			if want := a == b || a < 128 && b < 128 && strings.EqualFold(x, y); EqualFold(x, y) != want {
				t.Errorf("%q and %q", x, y)
			}
		}
	}
}

func randomText(rng *rand.Rand, alphabet string, most int) string {
	b := make([]byte, rng.IntN(most+1))
	for i := range b {
		b[i] = alphabet[rng.IntN(len(alphabet))]
	}
	return string(b)
}

func TestSmallParsersAgreeWithTheStandardLibrary(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 50_000 {
		digits := randomText(rng, "0123456789999999999999+-_ x", 20)
		want, err := strconv.ParseUint(digits, 10, 63)
		if got, ok := ParseLength(digits); ok != (err == nil) || ok && uint64(got) != want {
			t.Fatalf("ParseLength(%q) = %d, %v", digits, got, ok)
		}

		query, name := randomText(rng, "aab==&&+%612;", 14), randomText(rng, "ab ", 2)
		values, _ := url.ParseQuery(query)
		if got, found := QueryValue(nil, query, name); string(got) != values.Get(name) || found != values.Has(name) {
			t.Fatalf("QueryValue(%q, %q) = %q, %v", query, name, got, found)
		}

		field := randomText(rng, "azAZmM---_09`~^|!.", 30)
		after := ":" + randomText(rng, "aZ-\xff\r", 8)
		block := Block{Buf: []byte(field + after), Fields: []Field{{Name: SpanOf(0, len(field))}}}
		if got := block.Text(); got != http.CanonicalHeaderKey(field)+after {
			t.Fatalf("the canonical form of %q is not %q", field, got)
		}

		value := randomText(rng, "ab \t\r\n\x00\x7f\xff", 20)
		clean := AppendValue(nil, value)
		if CleanValue(value) != string(clean) || SkipValue(clean, 0) != len(clean) || strings.Trim(string(clean), " \t") != string(clean) || strings.Count(string(clean), "a") != strings.Count(value, "a") {
			t.Fatalf("AppendValue(%q) = %q", value, clean)
		}
	}
}

func BenchmarkCanonicalise(b *testing.B) {
	const name = "upgrade-insecure-requests"
	buf := make([]byte, len(name)+7)
	for label, change := range map[string]func(){
		"words": func() { canonicalize(buf, len(name)) },
		"bytes": func() {
			for i, c := range buf[:len(name)] {
				if start := i == 0 || buf[i-1] == '-'; start && c-'a' < 26 || !start && c-'A' < 26 {
					buf[i] ^= 0x20
				}
			}
		},
	} {
		b.Run(label, func(b *testing.B) {
			for b.Loop() {
				copy(buf, name)
				change()
			}
		})
	}
}
