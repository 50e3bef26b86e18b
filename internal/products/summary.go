package products

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	sampleSize = 100
	topBrands  = 5
)

// A Summary describes a sample of products.
type Summary struct {
	// ByPrice holds the products' places in the catalogue, cheapest first.
	ByPrice   []int   `json:"by_price"`
	Mean      float64 `json:"mean_price"`
	Deviation float64 `json:"price_deviation"`
	// Histogram counts the prices in ten equal bands from 0 to 1000.
	Histogram [10]int      `json:"price_histogram"`
	TopBrands []BrandCount `json:"top_brands"`
}

// A BrandCount is how many products of a sample have one brand.
type BrandCount struct {
	Brand string `json:"brand"`
	Count int    `json:"count"`
}

// Compute summarises 100 random products.
func (c *Catalog) Compute() Summary {
	sample := make([]int, sampleSize)
	for i := range sample {
		sample[i] = rand.N(len(c.Products))
	}
	return c.Summarise(sample)
}

// Summarise sorts and describes a sample of places in the catalogue.
func (c *Catalog) Summarise(sample []int) Summary {
	slices.SortFunc(sample, func(a, b int) int {
		return cmp.Or(cmp.Compare(c.Products[a].Price, c.Products[b].Price), a-b)
	})
	s, perBrand := Summary{ByPrice: sample}, make(map[string]int)
	for _, i := range sample {
		p := &c.Products[i]
		s.Mean += p.Price
		s.Histogram[min(int(p.Price)*len(s.Histogram)/maxPrice, len(s.Histogram)-1)]++
		perBrand[p.Brand]++
	}
	s.Mean /= float64(len(sample))
	for _, i := range sample {
		gap := c.Products[i].Price - s.Mean
		s.Deviation += gap * gap
	}
	s.Deviation = math.Sqrt(s.Deviation / float64(len(sample)))
	for brand, count := range perBrand {
		s.TopBrands = append(s.TopBrands, BrandCount{brand, count})
	}
	slices.SortFunc(s.TopBrands, func(a, b BrandCount) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Brand, b.Brand)) })
	s.TopBrands = s.TopBrands[:min(len(s.TopBrands), topBrands)]
	return s
}
