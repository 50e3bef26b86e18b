package brisk

// This file is how a Ctx gets at its exchange. The comment on exchange has the rules.

// lock returns the exchange, locked, or nil if c is stale.
func (c Ctx) lock() *exchange {
	if c.x != nil && c.tryLock() != nil {
		return c.x
	}
	c.logStale()
	return nil
}

// tryLock is lock for callers that are allowed to be late.
func (c Ctx) tryLock() *exchange {
	c.x.mu.Lock()
	if c.x.generation != c.generation {
		c.x.mu.Unlock()
		return nil
	}
	return c.x
}

// lockWriter is lock, after waiting for any other write to end.
func (c Ctx) lockWriter() *exchange {
	if x := c.lock(); x != nil && (!x.writing || c.await(&x.writing)) {
		return x
	}
	return nil
}

// await waits, with the exchange locked, for busy to clear. If c goes stale
// meanwhile, it unlocks the exchange and returns false.
func (c Ctx) await(busy *bool) bool {
	for *busy {
		if c.x.ioDone.Wait(); c.x.generation != c.generation {
			c.x.mu.Unlock()
			return false
		}
	}
	return true
}

// unlocked runs io with x.mu released and busy set.
func (x *exchange) unlocked(busy *bool, io func()) {
	*busy = true
	x.mu.Unlock()
	defer func() {
		x.mu.Lock()
		*busy = false
		x.ioDone.Broadcast()
	}()
	io()
}

// interruptIO ends the I/O that a handler left running, as ReverseProxy and
// TimeoutHandler do, and waits for it.
func (x *exchange) interruptIO() {
	x.ioDone.Broadcast()
	// Another server sees to its own reads, and this exchange is not reused.
	ours := x.conn != nil
	if x.reading && ours {
		x.stream.SetReadDeadline(longAgo)
	}
	if x.writing {
		x.stream.SetWriteDeadline(longAgo)
	}
	for x.reading && ours || x.writing {
		x.ioDone.Wait()
	}
}
