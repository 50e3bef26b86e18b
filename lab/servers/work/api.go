package work

import (
	"bytes"
	"fmt"
)

// An Order is the body of POST /orders, and with its ID set, the response.
type Order struct {
	ID       int    `json:"id"`
	Product  string `json:"product"`
	Quantity int    `json:"quantity"`
}

// What the framework experiment sends.
const (
	OrderBody = `{"product":"folding lantern","quantity":2}`
	OrderID   = 7
	Origin    = "https://shop.example"
)

// Resources is the number of other routes that a router has beside the one in use.
const Resources = 20

// Resource returns the prefix of the i'th of those.
func Resource(i int) string { return fmt.Sprint("/resource", i) }

// FrameworkRoutes returns the responses of the routes that use a framework's
// features. Each server writes those routes in its own idiom.
func FrameworkRoutes() []*Route {
	page := func(size int) [][]byte { return [][]byte{bytes.Repeat([]byte("static file ...\n"), size/16)} }
	return []*Route{
		{Path: "/users/1234/posts/5678", Type: TextType, Bodies: [][]byte{[]byte("5678")}},
		{Path: "/orders", Type: JSONType, Bodies: [][]byte{fmt.Appendf(nil, `{"id":%d,%s`, OrderID, OrderBody[1:])}},
		{Path: "/files/small.txt", Type: TextType, Bodies: page(4 << 10)},
		{Path: "/files/large.txt", Type: TextType, Bodies: page(1 << 20)},
	}
}
