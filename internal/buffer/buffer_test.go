package buffer

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// Several slices share the pools, so one that kept what it had given back would
// have its bytes overwritten.
func TestSlicesKeepTheirBytesAndEndSmall(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var users [4]struct {
		loan      Loan
		got, want []byte
	}
	for step := range 5000 {
		u := &users[rng.IntN(len(users))]
		if rng.IntN(4) == 0 {
			u.got, u.want = u.loan.Reset(u.got), nil
			if len(u.got) != 0 || cap(u.got) > 2*Small {
				t.Fatalf("step %d: Reset left %d bytes of %d", step, len(u.got), cap(u.got))
			}
			continue
		}
		more := bytes.Repeat([]byte{byte(step)}, rng.IntN(1<<rng.IntN(18)))
		u.got = u.loan.Grow(u.got, len(more))
		if cap(u.got)-len(u.got) < len(more) {
			t.Fatalf("step %d: no room for %d bytes", step, len(more))
		}
		u.got, u.want = append(u.got, more...), append(u.want, more...)
		for i := range users {
			if !bytes.Equal(users[i].got, users[i].want) {
				t.Fatalf("step %d: the bytes of slice %d changed", step, i)
			}
		}
	}
}

func TestResetReturnsTheSliceFromBeforeTheLoan(t *testing.T) {
	var l Loan
	own := make([]byte, 1, 100)
	b := l.Reset(l.Grow(l.Grow(own, 10<<10), 50<<10))
	if &b[:1][0] != &own[0] {
		t.Error("got another slice")
	}
}
