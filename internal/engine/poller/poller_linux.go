package poller

import (
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Events is a set of changes in a descriptor's state.
type Events uint32

// A failure or a full close counts as all of Readable, Writable and Hangup.
const (
	Readable Events = unix.EPOLLIN | Urgent | Hangup
	Writable Events = unix.EPOLLOUT | unix.EPOLLHUP | unix.EPOLLERR
	Hangup   Events = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR
	Urgent   Events = unix.EPOLLPRI
)

// Has reports whether e includes any of kinds.
func (e Events) Has(kinds Events) bool { return e&kinds != 0 }

// A Handler is told of one descriptor's events.
type Handler interface {
	// Ready must not block. A poller makes one call at a time, and may make one
	// more after Remove.
	Ready(Events)
}

// A Key names a descriptor in a Poller. Descriptor numbers and slots are reused,
// so it has a generation too.
type Key struct{ slot, generation int32 }

// maxEvents is how many events are taken from the kernel at once.
const maxEvents = 256

// A Poller is safe for concurrent use.
type Poller struct {
	file *os.File
	epfd int

	// polling guards the next fields, and is held while events are delivered.
	polling  sync.Mutex
	closed   bool
	events   [maxEvents]unix.EpollEvent
	handlers [maxEvents]Handler // handlers[i] gets events[i]

	mu         sync.Mutex
	slots      []slot
	free       []int32
	generation int32
}

type slot struct {
	handler    Handler // nil if the slot is free
	generation int32
}

// New starts a poller. Its goroutine calls afterBatch after each batch of calls
// to Ready.
func New(afterBatch func()) (*Poller, error) {
	epfd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	// os.NewFile gives a non-blocking descriptor to Go's own poller.
	if err := unix.SetNonblock(epfd, true); err != nil {
		unix.Close(epfd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	p := &Poller{file: os.NewFile(uintptr(epfd), "epoll"), epfd: epfd}
	raw, err := p.file.SyscallConn()
	if err != nil {
		p.file.Close()
		return nil, err
	}
	go p.run(raw, afterBatch)
	return p, nil
}

// Close ends the poller's goroutine and waits for its current batch, so a
// Handler must not call it. No descriptor may be in use with the poller.
func (p *Poller) Close() {
	p.polling.Lock()
	p.closed = true
	p.polling.Unlock()
	p.file.Close()
}

// Poll delivers the pending events, on the caller's goroutine, unless
// another goroutine is doing so. It does not wait.
func (p *Poller) Poll() {
	locked := p.polling.TryLock()
	if locked {
		p.drain()
		p.polling.Unlock()
	}
}

// Add reports fd's events to h, starting with its current state.
func (p *Poller) Add(fd int, h Handler) (Key, error) {
	p.mu.Lock()
	p.generation++
	key := Key{int32(len(p.slots)), p.generation}
	if n := len(p.free); n > 0 {
		key.slot, p.free = p.free[n-1], p.free[:n-1]
	} else {
		p.slots = append(p.slots, slot{})
	}
	p.slots[key.slot] = slot{h, key.generation}
	p.mu.Unlock()

	err := p.epollCtl(unix.EPOLL_CTL_ADD, fd, key)
	if err != nil {
		p.Remove(key)
	}
	return key, err
}

// Rearm has fd's current state reported again.
func (p *Poller) Rearm(fd int, key Key) error { return p.epollCtl(unix.EPOLL_CTL_MOD, fd, key) }

// Unwatch takes fd out of the kernel's set. Closing it does that too, unless it
// has a duplicate.
func (p *Poller) Unwatch(fd int) { p.epollCtl(unix.EPOLL_CTL_DEL, fd, Key{}) }

func (p *Poller) epollCtl(op, fd int, key Key) error {
	event := unix.EpollEvent{Events: uint32(Readable|Writable) | unix.EPOLLET, Fd: key.slot, Pad: key.generation}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.epfd, op, fd, &event))
}

// Remove forgets a descriptor that is closed or unwatched, or is about to be.
func (p *Poller) Remove(key Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slots[key.slot] = slot{}
	p.free = append(p.free, key.slot)
	if len(p.free) == len(p.slots) && len(p.slots) > maxEvents {
		p.slots, p.free = nil, nil
	}
}

// Each calls f for every Handler. f must not call the poller.
func (p *Poller) Each(f func(Handler)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.slots {
		if s.handler != nil {
			f(s.handler)
		}
	}
}

// run is the poller's goroutine.
//
// It waits for the epoll descriptor through Go's own poller, and parks after
// every batch. Go looks at the network only when it has nothing else to run, so
// a loop that never parked would keep handlers' database responses waiting. It
// stays inside one Read, because starting another would lose a pending edge.
func (p *Poller) run(raw syscall.RawConn, afterBatch func()) {
	var sysmon sysmonTimer
	raw.Read(func(uintptr) (done bool) {
		sysmon.keepAwake()
		p.polling.Lock()
		found := p.drain()
		p.polling.Unlock()
		if found {
			afterBatch()
		}
		return false
	})
}

// drain delivers all the pending events, and reports whether there were any.
func (p *Poller) drain() (found bool) {
	for n := maxEvents; n == maxEvents && !p.closed; {
		n = readyEvents(uintptr(p.epfd), p.events[:])
		p.deliver(p.events[:n])
		found = found || n > 0
	}
	return found
}

func (p *Poller) deliver(events []unix.EpollEvent) {
	handlers := p.handlers[:len(events)]
	p.mu.Lock()
	for i, event := range events {
		if int(event.Fd) < len(p.slots) && p.slots[event.Fd].generation == event.Pad {
			handlers[i] = p.slots[event.Fd].handler
		}
	}
	p.mu.Unlock()
	for i, h := range handlers {
		if h != nil {
			h.Ready(Events(events[i].Events))
		}
	}
	clear(handlers)
}
