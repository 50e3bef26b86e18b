package poller

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/briskhttp/brisk/internal/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

type recorder chan Events

func (r recorder) Ready(e Events) { r <- e }

func (r recorder) waitFor(t *testing.T, kind Events) {
	t.Helper()
	for {
		events := testkit.Receive(t, r, "an event")
		if events.Has(kind) {
			return
		}
	}
}

func start(t *testing.T, afterBatch func()) *Poller {
	p, err := New(afterBatch)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// watch adds one end of a new socket pair.
func watch(t *testing.T, p *Poller) (fd, peer int, key Key, events recorder) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Close(pair[0]); unix.Close(pair[1]) })
	events = make(recorder, 16)
	key, err = p.Add(pair[0], events)
	if err != nil {
		t.Fatal(err)
	}
	return pair[0], pair[1], key, events
}

func TestEachChangeIsReported(t *testing.T) {
	batches := make(chan bool, 16)
	p := start(t, func() { batches <- true })
	fd, peer, key, events := watch(t, p)
	events.waitFor(t, Writable)
	testkit.Receive(t, batches, "the end of the batch")
	unix.Write(peer, []byte("x"))
	events.waitFor(t, Readable)
	if err := p.Rearm(fd, key); err != nil {
		t.Fatal(err)
	}
	events.waitFor(t, Readable)
	unix.Shutdown(peer, unix.SHUT_WR)
	events.waitFor(t, Hangup)
}

func TestAReusedSlotGetsNoEventOfItsLastOwner(t *testing.T) {
	p := start(t, func() {})
	_, oldPeer, oldKey, oldEvents := watch(t, p)
	oldEvents.waitFor(t, Writable)
	p.Remove(oldKey)
	_, _, key, events := watch(t, p)
	if key.slot != oldKey.slot {
		t.Fatalf("slot %d was not reused", oldKey.slot)
	}
	events.waitFor(t, Writable)
	unix.Write(oldPeer, []byte("x"))
	_, _, _, later := watch(t, p) // the kernel reports in order
	later.waitFor(t, Writable)
	if len(events)+len(oldEvents) > 0 {
		t.Errorf("%d events reached the new handler, and %d the old", len(events), len(oldEvents))
	}
}

func TestMoreEventsThanABatch(t *testing.T) {
	hold, held := make(chan bool), make(chan bool, 1)
	p := start(t, func() {
		select {
		case held <- true:
		default:
		}
		<-hold
	})
	_, _, first, _ := watch(t, p)
	testkit.Receive(t, held, "the first batch")
	keys, all := []Key{first}, []recorder{}
	for range maxEvents + 50 {
		_, _, key, events := watch(t, p)
		keys, all = append(keys, key), append(all, events)
	}
	close(hold)
	for _, events := range all {
		events.waitFor(t, Writable)
	}
	handlers := 0
	p.Each(func(Handler) { handlers++ })
	for _, key := range keys {
		p.Remove(key)
	}
	if handlers != len(keys) || p.slots != nil {
		t.Errorf("Each found %d of %d handlers, and %d slots are kept for none", handlers, len(keys), len(p.slots))
	}
}

func TestAFailedAddLeavesNothing(t *testing.T) {
	p := start(t, func() {})
	if _, err := p.Add(-1, make(recorder)); err == nil {
		t.Error("a bad descriptor was taken")
	}
	p.Each(func(Handler) { t.Error("its handler is still there") })
}

func TestPollDeliversWhileThePollersGoroutineIsHeldUp(t *testing.T) {
	hold, held := make(chan bool), make(chan bool, 16)
	p := start(t, func() { held <- true; <-hold })
	defer close(hold)
	_, peer, _, events := watch(t, p)
	events.waitFor(t, Writable)
	testkit.Receive(t, held, "the first batch")
	unix.Write(peer, []byte("x"))
	p.Poll()
	if len(events) != 1 {
		t.Fatalf("Poll delivered %d events, want 1", len(events))
	}
	if got := <-events; !got.Has(Readable) {
		t.Errorf("Poll delivered %#x, which is not Readable", got)
	}
	p.Poll()
	if len(events) > 0 {
		t.Error("Poll delivered the event twice")
	}
}
