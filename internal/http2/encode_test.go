package http2

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"golang.org/x/net/http2/hpack"

	"github.com/briskhttp/brisk/internal/message"
)

func TestRememberedIndexesGiveTheBytesOfAPlainEncoder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// seldom is mostly 0, so that fields repeat and then change.
	seldom := func(n int) int { return max(0, random.IntN(10*n)-9*n+1) }
	var e encoder
	e.init(defaultTableSize)
	var want bytes.Buffer
	plain := hpack.NewEncoder(&want)
	remembered := 0
	for i := range 20_000 {
		size := uint32(random.IntN(defaultTableSize))
		if random.IntN(200) == 0 && size != plain.MaxDynamicTableSize() {
			e.resize(size)
			plain.SetMaxDynamicTableSize(0)
			plain.SetMaxDynamicTableSize(size)
		}
		r := message.Response{Status: 200 + seldom(6), ContentType: fmt.Sprint("text/", seldom(3)), Date: fmt.Sprint(i / 50), Length: int64(seldom(500))}
		plain.WriteField(hpack.HeaderField{Name: ":status", Value: strconv.Itoa(r.Status)})
		if n := seldom(100); n > 0 {
			r.Fields = []message.Pair{{Name: "x-n", Value: strconv.Itoa(n)}}
			plain.WriteField(hpack.HeaderField{Name: "x-n", Value: strconv.Itoa(n)})
		}
		plain.WriteField(hpack.HeaderField{Name: "content-type", Value: r.ContentType})
		plain.WriteField(hpack.HeaderField{Name: "date", Value: r.Date})
		plain.WriteField(hpack.HeaderField{Name: "content-length", Value: fmt.Sprint(r.Length)})
		if e.recent[dateField].code != 0 {
			remembered++
		}
		e.response(&r)
		if !bytes.Equal(e.block, want.Bytes()) {
			t.Fatalf("response %d: got %x, want %x", i, e.block, want.Bytes())
		}
		e.block = e.block[:0]
		want.Reset()
	}
	if remembered < 1000 {
		t.Errorf("an index was remembered for only %d responses", remembered)
	}
}
