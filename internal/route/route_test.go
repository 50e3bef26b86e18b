package route

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// The router's tests compare the matching with http.ServeMux.

func TestSuspectAgreesWithThePlainVersion(t *testing.T) {
	const alphabet = "/.-0\xaf\xaeaaaaaaaaaaaa"
	rng := rand.New(rand.NewPCG(1, 1))
	for range 100_000 {
		p := make([]byte, rng.IntN(40))
		for i := range p {
			p[i] = alphabet[rng.IntN(len(alphabet))]
		}
		if suspect(p) != suspectByBytes(p) {
			t.Fatalf("%q", p)
		}
	}
}

func BenchmarkSuspect(b *testing.B) {
	for name, f := range map[string]func([]byte) bool{"words": suspect, "bytes": suspectByBytes} {
		b.Run(name, func(b *testing.B) {
			for p := []byte("/users/1234/posts/5678"); b.Loop(); {
				f(p)
			}
		})
	}
}

func TestChildrenIsAMap(t *testing.T) {
	var c children[int]
	for i := range 5000 {
		*c.ensure(fmt.Sprint(i % 3000)) += 1
	}
	for i := range 4000 {
		if v, want := c.get(fmt.Sprint(i)), []int{2, 2, 1, 0}[i/1000]; (v == nil) != (want == 0) || v != nil && *v != want {
			t.Fatalf("key %d", i)
		}
	}
}

func BenchmarkFind(b *testing.B) {
	for _, routes := range []int{20, 200, 2000} {
		var tree Tree[int]
		paths := make([]string, routes)
		for i := range routes {
			if err := tree.Add(fmt.Sprintf("GET /resource%04d/{user}/posts/{post}", i), "", "", i); err != nil {
				b.Fatal(err)
			}
			paths[i] = fmt.Sprintf("/resource%04d/1234/posts/5678", i)
		}
		b.Run(fmt.Sprint(routes), func(b *testing.B) {
			var s Search
			b.ReportAllocs()
			for i := 0; b.Loop(); i = (i + 1) % routes {
				if found := tree.Find(&s, "", "GET", paths[i], false); found.Value != i {
					b.Fatal("the wrong route")
				}
			}
		})
	}
}
