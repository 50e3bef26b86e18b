// Package products is the data and the work of the catalogue service, with no
// HTTP in it, so that any server can serve the same responses.
package products

import (
	"encoding/json"
	"math/rand/v2"
)

const (
	poolSize  = 500
	listCount = 50
	maxPrice  = 1000
)

// Simple is the response of /simple.
const Simple = `{"message":"hi"}`

// A Catalog is a pool of products. Every Catalog has the same ones. Do not
// change it; it is then safe for concurrent use.
type Catalog struct {
	Products []Product
	// Encoded holds the JSON of each product.
	Encoded [][]byte
	// Lists holds JSON arrays of 20 to 30 products, about 100 KB each.
	Lists [][]byte
}

// New makes the catalogue from a fixed seed.
func New() *Catalog {
	m, c := maker{rand.New(rand.NewPCG(1, 2))}, new(Catalog)
	for range poolSize {
		p := m.product()
		c.Products, c.Encoded = append(c.Products, p), append(c.Encoded, encode(p))
	}
	c.Lists = c.Batches(20, 30)
	return c
}

// Batches returns JSON arrays of low to high products, the same ones every time.
func (c *Catalog) Batches(low, high int) [][]byte {
	m, lists := maker{rand.New(rand.NewPCG(3, 4))}, make([][]byte, listCount)
	for i := range lists {
		batch := make([]Product, m.between(low, high))
		for j := range batch {
			batch[j] = c.Products[m.IntN(poolSize)]
		}
		lists[i] = encode(batch)
	}
	return lists
}

// Read returns the JSON of a random product, without allocating.
func (c *Catalog) Read() []byte { return c.Encoded[rand.N(len(c.Encoded))] }

// List returns the JSON of a random batch, without allocating.
func (c *Catalog) List() []byte { return c.Lists[rand.N(len(c.Lists))] }

func encode[T Product | []Product](v T) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err) // strings and finite numbers always encode
	}
	return text
}
