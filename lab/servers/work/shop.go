package work

import (
	"encoding/json"
	"fmt"
	"log"
)

// A Product is one entry of the shop's GET /products.
type Product struct {
	ID       int     `json:"id"`
	SKU      string  `json:"sku"`
	Name     string  `json:"name"`
	Category string  `json:"category"`
	Price    float64 `json:"price"`
	InStock  bool    `json:"in_stock"`
}

// Products is what the shop encodes for each GET /products.
var Products = func() (list []Product) {
	for i := range 20 {
		list = append(list, Product{
			ID: 100 + i, SKU: fmt.Sprintf("LN-%04d", 37*i), Name: fmt.Sprint("Lantern no. ", i+1),
			Category: "camping", Price: float64(1299+150*i) / 100, InStock: i%5 != 0,
		})
	}
	return list
}()

// A ShopOrder is the body of the shop's POST /orders, and with its total, the response.
type ShopOrder struct {
	Customer   string      `json:"customer"`
	Lines      []OrderLine `json:"lines"`
	TotalCents int         `json:"total_cents"`
}

// An OrderLine is one product of a ShopOrder.
type OrderLine struct {
	SKU        string `json:"sku"`
	Quantity   int    `json:"quantity"`
	PriceCents int    `json:"price_cents"`
}

// ShopOrderBody is the order that the lab sends.
const ShopOrderBody = `{"customer":"ada@shop.example","lines":[` +
	`{"sku":"LN-0037","quantity":2,"price_cents":1449},` +
	`{"sku":"LN-0111","quantity":1,"price_cents":1749},` +
	`{"sku":"LN-0259","quantity":4,"price_cents":2349}]}`

// AddUp sets the order's total.
func (o *ShopOrder) AddUp() {
	o.TotalCents = 0
	for _, line := range o.Lines {
		o.TotalCents += line.Quantity * line.PriceCents
	}
}

// A StockLevel is the response of the shop's GET /stock.
type StockLevel struct {
	SKU string `json:"sku"`
	Row string `json:"row"`
}

func stockLevel(row []byte) *StockLevel { return &StockLevel{SKU: Products[0].SKU, Row: string(row)} }

// Stock makes one round trip to the database, which needs the flag -backend.
func (s Setup) Stock() *StockLevel { return stockLevel(s.query.Body()) }

// ShopRoutes returns the responses of the shop's JSON routes. Each server writes
// those routes in its own idiom.
func ShopRoutes() []*Route {
	var order ShopOrder
	if err := json.Unmarshal([]byte(ShopOrderBody), &order); err != nil {
		log.Fatal(err)
	}
	order.AddUp()
	route := func(path string, response any) *Route {
		body, _ := json.Marshal(response) // strings and finite numbers always encode
		return &Route{Path: path, Type: JSONType, Bodies: [][]byte{body}}
	}
	return []*Route{route("/products", Products), route("/orders", order), route("/stock", stockLevel([]byte(queryRow)))}
}
