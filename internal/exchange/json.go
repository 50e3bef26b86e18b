package exchange

import (
	"bytes"
	"encoding/json"
	"sync"
)

// A jsonBuffer is an encoder and the buffer that it writes to.
type jsonBuffer struct {
	bytes.Buffer
	encoder *json.Encoder
}

// maxKeptJSON is the largest buffer worth keeping for another response.
const maxKeptJSON = 256 << 10

var jsonBuffers = sync.Pool{New: func() any {
	b := new(jsonBuffer)
	b.encoder = json.NewEncoder(&b.Buffer)
	return b
}}

// JSON implements brisk.Ctx.JSON.
func (h Handle) JSON(status int, v any) error {
	if codec := h.Settings().JSON; codec != nil {
		body, err := codec.Marshal(v)
		if err != nil {
			return err
		}
		return h.Respond(status, "application/json", false, body)
	}
	b := jsonBuffers.Get().(*jsonBuffer)
	defer func() {
		b.Reset()
		if b.Cap() <= maxKeptJSON {
			jsonBuffers.Put(b)
		}
	}()
	if err := b.encoder.Encode(v); err != nil {
		return err
	}
	return h.Respond(status, "application/json", false, bytes.TrimSuffix(b.Bytes(), []byte("\n")))
}
