package http1

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/internal/message"
)

const browser = "GET /products/42?ref=home HTTP/1.1\r\nHost: shop.example\r\nConnection: keep-alive\r\n" +
	"sec-ch-ua: \"Chromium\";v=\"140\", \"Not=A?Brand\";v=\"24\"\r\nsec-ch-ua-mobile: ?0\r\nUpgrade-Insecure-Requests: 1\r\n" +
	"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36\r\n" +
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8\r\n" +
	"Sec-Fetch-Site: none\r\nSec-Fetch-Mode: navigate\r\nAccept-Encoding: gzip, deflate, br, zstd\r\n" +
	"Accept-Language: en-GB,en;q=0.9\r\nCookie: session=0123456789abcdef0123456789abcdef\r\n\r\n"

const chunkedHead = "POST / HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"

// fixtures maps a request to whether it is whole and valid.
var fixtures = map[string]bool{
	browser:                     true,
	"GET / HTTP/1.0\r\n\r\n":    true,
	"\r\n\nGET /? HTTP/1.0\n\n": true,
	"OPTIONS * HTTP/1.1\r\nhost:\r\nA:\r\nB: \t b\t \r\n\r\n":                                   true,
	"CONNECT a:1 HTTP/1.1\r\nHost: a:1\r\n\r\n":                                                 true,
	"GET http://u:p@a/%2f?b HTTP/1.1\r\nHost: c\r\nConnection: a, Close\r\n\r\n":                true,
	"PUT /a%20b/(c) HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\nabGET": true,
	"PRI * HTTP/2.0\r\n\r\n": true,
	chunkedHead + "1\r\na\r\nB;x=\"y\"\r\n0123456789a\r\n0\r\n\r\nGET":    true,
	chunkedHead + "0000000000000001 \r\na\r\n0\r\nA: 1\r\nb:2\r\n\r\nGET": true,

	"GET / HTTP/1.1\r\n\r\n":                                       false,
	"GET / HTTP/1.1\rHost: x\r\n\r\n":                              false,
	"GET / HTTP/3.0\r\n\r\n":                                       false,
	"\rGET / HTTP/1.0\r\n\r\n":                                     false,
	"GET /%g0 HTTP/1.0\r\n\r\n":                                    false,
	"GET / HTTP/1.0\r\nA : b\r\n\r\n":                              false,
	"GET / HTTP/1.0\r\nA: b\r\n c\r\n\r\n":                         false,
	"GET / HTTP/1.0\r\nA: 0123456789\x01\r\n\r\n":                  false,
	"GET / HTTP/1.0\r\n\r\r\n":                                     false,
	"GET / HTTP/1.0\r\nContent-Length: 3\r\n\r\nab":                false,
	"GET /" + strings.Repeat("a", testLimit) + " HTTP/1.0\r\n\r\n": false,
	chunkedHead + "1\r\nab\r\n":                                    false,
	chunkedHead + "1\na\r\n":                                       false,
	chunkedHead + "ffffffffffffffff\r\n":                           false,
	chunkedHead + "0\r\nA: 1\n\r\n":                                false,
	chunkedHead + "0\r\nA: " + strings.Repeat("a", testLimit):      false,
}

const testLimit = 700

// A view is what a parser made of a request.
type view struct {
	text string // every fact but the rest
	rest int    // bytes of the input that belong to the next request
}

func describe(method, target string, u *url.URL, minor int, length int64, close bool, header, trailer http.Header, body []byte) string {
	// net/http edits these; the server's tests compare the results.
	for _, name := range []string{"Host", "Cache-Control", "Content-Length", "Transfer-Encoding", "Trailer"} {
		delete(header, name)
	}
	for name, values := range trailer {
		if values == nil {
			delete(trailer, name)
		}
	}
	user := u.User
	u.User = nil
	return fmt.Sprintf("%s %s %v %#v %d %d %v %q %q %q", method, target, user, *u, minor, length, close, header, trailer, body)
}

// parse feeds raw to the codec, more of it each time that next says how much.
// The buffer moves between calls, as a growing one would.
func parse(raw []byte, next func() int) (view, error) {
	var (
		p    RequestParser
		r    message.Request
		size int
		err  error
	)
	fed := 0
	more := func() bool {
		before := fed
		fed = min(len(raw), fed+next())
		return fed > before
	}
	for size == 0 {
		if !more() {
			return view{}, io.ErrUnexpectedEOF
		}
		if size, err = p.Parse(&r, bytes.Clone(raw[:fed]), testLimit); err != nil {
			return view{}, err
		}
	}
	var d BodyDecoder
	var body []byte
	for d.Reset(r.ContentLength, testLimit); !d.Done(); {
		if size == fed && !more() {
			return view{}, io.ErrUnexpectedEOF
		}
		dst := make([]byte, min(next(), 64))
		wrote, read, err := d.Decode(dst, raw[size:fed])
		if err != nil {
			return view{}, err
		}
		body, size = append(body, dst[:wrote]...), size+read
	}
	text, u := r.Text(), new(url.URL)
	r.FillURL(u, text)
	header, trailer := r.Header(text, r.Host, nil), d.Trailer.Header(d.Trailer.Text(), message.Span{}, nil)
	if r.Major == 2 {
		r.ContentLength = -1
	}
	return view{describe(r.Method.In(text), r.Target.In(text), u, int(r.Minor), r.ContentLength, r.Close, header, trailer, body), len(raw) - size}, nil
}

func whole() int { return 1 << 20 }

var blankLines = regexp.MustCompile(`^(\r?\n)*`)

// oracle is parse by net/http.
func oracle(raw []byte) (view, error) {
	source := bytes.NewReader(raw[len(blankLines.Find(raw)):])
	in := bufio.NewReader(source)
	r, err := http.ReadRequest(in)
	if err != nil {
		return view{}, err
	}
	if r.RequestURI == "" {
		return view{}, errRequestLine // it takes a CONNECT to nowhere
	}
	body, err := io.ReadAll(r.Body)
	return view{describe(r.Method, r.RequestURI, r.URL, r.ProtoMinor, r.ContentLength, r.Close, r.Header, r.Trailer, body), in.Buffered() + source.Len()}, err
}

// spaceBeforeExtension is allowed by RFC 9112 §7.1.1, but not by net/http.
var spaceBeforeExtension = regexp.MustCompile(`\n[0-9a-fA-F]+[ \t]+;`)

// stricter is the refusals of requests that http.ReadRequest accepts. Some are
// made later by net/http's server; docs/migration.md lists the others.
var stricter = []error{
	errNoHost, errMajor, errExpectation, errSpaceInName, errFolded, errBothFramings, errChunkedHTTP10, errTransferEncoding,
	errTrailerName, errBareLF, errChunkExt, errChunkOverhead,
}

// checkRequest holds for any input: cuts change nothing, and the codec never
// reads a request differently from net/http.
func checkRequest(t *testing.T, raw []byte, seed uint64) {
	got, err := parse(raw, whole)
	rng := rand.New(rand.NewPCG(seed, 0))
	if cut, cutErr := parse(raw, func() int { return 1 + rng.IntN(9) }); cut != got || fmt.Sprint(cutErr) != fmt.Sprint(err) {
		t.Fatalf("%q in pieces: %v, %v; whole: %v, %v", raw, cut, cutErr, got, err)
	}
	want, oracleErr := oracle(raw)
	switch {
	case err == nil && oracleErr != nil && spaceBeforeExtension.Match(raw):
	case err == nil && (oracleErr != nil || got != want):
		t.Fatalf("%q:\n%v\nnet/http: %v\n%v", raw, got, oracleErr, want)
	case err != nil && oracleErr == nil:
		for _, known := range stricter {
			if err == known {
				return
			}
		}
		if !strings.Contains(err.Error(), "over the limit") && !strings.Contains(err.Error(), "Host") {
			t.Fatalf("%q: %v, but net/http accepts it", raw, err)
		}
	}
}

func TestFixturesAtEverySplitPoint(t *testing.T) {
	for text, valid := range fixtures {
		raw := []byte(text)
		want, wantErr := parse(raw, whole)
		if (wantErr == nil) != valid {
			t.Errorf("%q: %v", raw, wantErr)
		}
		checkRequest(t, raw, 0)
		for cut := 1; cut < len(raw); cut++ {
			sizes := []int{cut}
			got, err := parse(raw, func() int {
				sizes = append(sizes, whole())
				return sizes[len(sizes)-2]
			})
			if got != want || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("%q cut at %d: %v, %v; whole: %v, %v", raw, cut, got, err, want, wantErr)
			}
		}
	}
}

func TestMutatedFixtures(t *testing.T) {
	const spice = "\r\n\t :;,%?/*0159aF-\x00\x7f\x80"
	for text := range fixtures {
		rng := rand.New(rand.NewPCG(uint64(len(text)), 0))
		for i := range uint64(1000) {
			raw := []byte(text)
			for range 1 + rng.IntN(2) {
				at, c := rng.IntN(len(raw)), spice[rng.IntN(len(spice))]
				raw = append(append(raw[:at:at], []byte{c}[:rng.IntN(2)]...), raw[at+rng.IntN(2):]...)
			}
			checkRequest(t, raw, i)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for text := range fixtures {
		f.Add([]byte(text), uint64(0))
	}
	f.Fuzz(checkRequest)
}

func FuzzChunkedBody(f *testing.F) {
	for text := range fixtures {
		if body, ok := strings.CutPrefix(text, chunkedHead); ok {
			f.Add([]byte(body), uint64(0))
		}
	}
	f.Fuzz(func(t *testing.T, body []byte, seed uint64) {
		checkRequest(t, append([]byte(chunkedHead), body...), seed)
	})
}

// Whatever a handler puts in a field, a client reads one response with no field
// that the handler did not set.
func FuzzResponse(f *testing.F) {
	f.Add("A", "1\r\nB: 2", []byte("body"))
	f.Add("A\r\n\r\nB", "\x00 \r", []byte("\r\n0\r\n\r\n"))
	f.Fuzz(func(t *testing.T, name, value string, body []byte) {
		if len(name)+len(value) > 2000 {
			t.Skip("net/http reads no longer trailers")
		}
		fields := []message.Pair{{Name: "X" + name, Value: value}}
		raw := new(ResponseEncoder).Append(nil, &message.Response{Status: 200, Fields: fields, ContentType: "a" + value, Length: -1}, false, "Transfer-Encoding: chunked\r\n")
		if len(body) > 0 {
			raw = append(append(AppendChunkSize(raw, len(body)), body...), CRLF...)
		}
		in := bufio.NewReader(bytes.NewReader(AppendLastChunk(raw, fields)))
		res, err := http.ReadResponse(in, nil)
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(res.Body)
		count := 0
		if message.IsToken([]byte("X" + name)) {
			count = 1
		}
		if err != nil || !bytes.Equal(got, body) || in.Buffered() > 0 || len(res.Header) != 1+count || len(res.Trailer) != count {
			t.Fatalf("%q was read as %q %q %q, %v", raw, res.Header, got, res.Trailer, err)
		}
	})
}

// A parser that started again at each byte would need hours for this.
func TestSlowHeadTakesLinearTime(t *testing.T) {
	part := strings.Repeat("a", 2<<20)
	raw := []byte("GET /" + part + " HTTP/1.0\r\n" + part + ": " + part + "\r\n" + strings.Repeat("a:\n", 1<<19) + "\r\n")
	var p RequestParser
	var r message.Request
	for n := 1; n <= len(raw); n++ {
		if size, err := p.Parse(&r, raw[:n], len(raw)); err != nil || (size > 0) != (n == len(raw)) {
			t.Fatalf("at %d: %d, %v", n, size, err)
		}
	}
}

func BenchmarkParseBrowserRequest(b *testing.B) {
	raw := []byte(browser)
	var r message.Request
	b.SetBytes(int64(len(raw)))
	b.ReportAllocs()
	for b.Loop() {
		var p RequestParser
		r.Reset()
		if size, err := p.Parse(&r, raw, 1<<20); size != len(raw) {
			b.Fatal(err)
		}
	}
}
