package sharedstore

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/storetest"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/store"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

func pipe(t *testing.T) (near, far net.Conn) {
	near, far = net.Pipe()
	t.Cleanup(func() { near.Close() })
	return near, far
}

func TestContract(t *testing.T) {
	storetest.Contract(t, func(t *testing.T) store.Store {
		near, far := pipe(t)
		go Serve(far, new(store.Memory))
		return Open(near)
	})
}

func TestAClientThatDiesAtAnyByteChangesAllOrNothing(t *testing.T) {
	request := (&frame{code: opSet, key: "key", value: []byte("new")}).append(nil)
	for cut := range len(request) + 1 {
		memory, want := new(store.Memory), "old"
		memory.Set(t.Context(), "key", []byte(want), 0)
		near, far := pipe(t)
		go func() {
			near.Write(request[:cut])
			near.Close()
		}()
		if Serve(far, memory); cut == len(request) {
			want = "new"
		}
		if got, _, _ := memory.Get(t.Context(), "key"); string(got) != want {
			t.Errorf("after %d bytes: %q", cut, got)
		}
	}
}

func TestAStalledServerHoldsNoCallerAndMixesUpNoReply(t *testing.T) {
	near, far := pipe(t)
	s := Open(near)
	for range 3 {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if _, _, err := s.Increment(ctx, "late", 1, 0); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		cancel()
	}
	go Serve(far, new(store.Memory))
	if n, _, err := s.Increment(t.Context(), "prompt", 100, 0); n != 100 || err != nil {
		t.Error(n, err)
	}
	far.Close()
	if err := s.Delete(t.Context(), "prompt"); err == nil {
		t.Error("no error from a store that has gone")
	}
}
