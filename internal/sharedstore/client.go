package sharedstore

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/briskhttp/brisk/store"
)

// maxBacklog bounds the requests that wait to be written, in bytes. Callers can
// give up on theirs, so nothing else would if the server stalled.
const maxBacklog = 64 << 20

var (
	errBacklog = errors.New("store: the supervisor is not keeping up")
	errTooOld  = errors.New("store: the supervisor is too old for this operation; restart the service")
)

// A client never blocks a caller on the connection: one goroutine writes what
// callers have queued, in one batch, and another delivers the responses.
type client struct {
	conn io.ReadWriteCloser
	wake chan struct{} // tells the writer of a backlog; closed with the connection

	mu      sync.Mutex
	backlog []byte
	waiting []chan frame // in the order of their requests
	err     error
}

var responseChannels = sync.Pool{New: func() any { return make(chan frame, 1) }}

// Open returns the store that is served on conn. Closing conn ends it.
func Open(conn io.ReadWriteCloser) store.Store {
	c := &client{conn: conn, wake: make(chan struct{}, 1)}
	go c.write()
	go c.read()
	return c
}

func (c *client) write() {
	var batch []byte
	for range c.wake {
		c.mu.Lock()
		batch, c.backlog = c.backlog, batch[:0]
		c.mu.Unlock()
		if _, err := c.conn.Write(batch); err != nil {
			c.conn.Close()
		}
		if cap(batch) > 4*batchSize {
			batch = nil
		}
	}
}

func (c *client) read() {
	for in := bufio.NewReaderSize(c.conn, batchSize); ; {
		response, err := readFrame(in)
		c.mu.Lock()
		if err != nil || len(c.waiting) == 0 {
			c.fail(err)
			c.mu.Unlock()
			return
		}
		first := c.waiting[0]
		c.waiting = c.waiting[1:]
		c.mu.Unlock()
		first <- response
	}
}

func (c *client) fail(err error) {
	c.err = fmt.Errorf("store: the connection to the supervisor has ended: %v", err)
	c.conn.Close()
	close(c.wake)
	for _, ch := range c.waiting {
		close(ch)
	}
}

func (c *client) send(request *frame, result chan frame) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.err != nil:
		return c.err
	case len(c.backlog) > maxBacklog:
		return errBacklog
	case len(c.backlog) == 0:
		c.wake <- struct{}{} // the writer took the last backlog, and so the last signal
	}
	c.backlog, c.waiting = request.append(c.backlog), append(c.waiting, result)
	return nil
}

func (c *client) call(ctx context.Context, request frame) (frame, error) {
	if len(request.key) > store.MaxKeyBytes || len(request.value) > store.MaxValueBytes {
		return frame{}, store.ErrTooLarge
	}
	if err := ctx.Err(); err != nil {
		return frame{}, err
	}
	result := responseChannels.Get().(chan frame)
	if err := c.send(&request, result); err != nil {
		return frame{}, err
	}
	select {
	case <-ctx.Done():
		return frame{}, ctx.Err()
	case response, ok := <-result:
		if !ok {
			return frame{}, c.err
		}
		responseChannels.Put(result)
		switch response.code {
		case statusOK, statusNotFound:
			return response, nil
		case statusTooLarge:
			return frame{}, store.ErrTooLarge
		case statusNotCounter:
			return frame{}, store.ErrNotCounter
		}
		return frame{}, errTooOld
	}
}

func (c *client) Get(ctx context.Context, key string) ([]byte, bool, error) {
	response, err := c.call(ctx, frame{code: opGet, key: key})
	if err != nil || response.code == statusNotFound {
		return nil, false, err
	}
	return response.value, true, nil
}

func (c *client) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	_, err := c.call(ctx, frame{code: opSet, key: key, value: value, duration: ttl})
	return err
}

func (c *client) Delete(ctx context.Context, key string) error {
	_, err := c.call(ctx, frame{code: opDelete, key: key})
	return err
}

func (c *client) Increment(ctx context.Context, key string, by int64, ttl time.Duration) (int64, time.Duration, error) {
	response, err := c.call(ctx, frame{code: opIncrement, key: key, number: by, duration: ttl})
	return response.number, response.duration, err
}
