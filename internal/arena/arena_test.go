package arena

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestPiecesNeverOverlap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var a Arena
	var got, want []string
	for i := range 5000 {
		source := []byte(strings.Repeat(string(rune('a'+i%26)), rng.IntN(2*maxSharedSize)))
		got, want = append(got, a.String(source)), append(want, string(source))
		clear(source)
		piece := a.Alloc(rng.IntN(9))
		clear(append(piece, "spills into a copy"...))
	}
	for i := range got {
		if got[i] != want[i] || string(View(got[i])) != want[i] {
			t.Fatalf("string %d changed", i)
		}
	}
}

var sink string

func BenchmarkString(b *testing.B) {
	source := []byte("/users/12345")
	b.Run("arena", func(b *testing.B) {
		var a Arena
		for b.Loop() {
			sink = a.String(source)
		}
	})
	b.Run("heap", func(b *testing.B) {
		for b.Loop() {
			sink = string(source)
		}
	})
	if sink != string(source) {
		b.Fatal("wrong copy")
	}
}
