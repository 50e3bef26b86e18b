package products

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

// A Product is 3 to 5 KB of JSON.
type Product struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	Brand       string            `json:"brand"`
	Category    string            `json:"category"`
	Price       float64           `json:"price"`
	Rating      float64           `json:"rating"`
	Reviews     int               `json:"reviews"`
	Description string            `json:"description"`
	Tags        []string          `json:"tags"`
	Attributes  map[string]string `json:"attributes"`
	Images      []string          `json:"images"`
}

var (
	brands     = strings.Fields("Alder Basalt Cinder Dune Ember Fjord Gorse Heath Islet Juniper Kelp Larch")
	categories = strings.Fields("audio camping cycling garden kitchen lighting office tools toys travel")
	adjectives = strings.Fields("compact durable folding insulated light modular portable quiet rugged slim sturdy woven")
	nouns      = strings.Fields("backpack blanket bottle chair kettle lamp lantern rack speaker stove table tent")
	attributes = strings.Fields("colour finish material origin pattern size warranty")
	words      = strings.Fields(`a and built careful comes daily design each easy every finish fits for from handle in keeps
		lasts made materials of outdoors parts season simple store the through to travel use weather with years`)
)

// A maker invents products from its source of random numbers.
type maker struct{ *rand.Rand }

func (m maker) between(low, high int) int { return low + m.IntN(high-low+1) }

func (m maker) oneOf(choices []string) string { return choices[m.IntN(len(choices))] }

func (m maker) uuid() string {
	high, low := m.Uint64(), m.Uint64()
	const version, variant = 0x4000, 0x8000
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", high>>32, high>>16&0xffff, version|high&0xfff, variant|low>>48&0x3fff, low&(1<<48-1))
}

func (m maker) paragraph() string {
	var text strings.Builder
	for size := m.between(540, 700); text.Len() < size; {
		text.WriteString("It is")
		for range m.between(6, 12) {
			text.WriteString(" " + m.oneOf(words))
		}
		text.WriteString(". ")
	}
	return strings.TrimSpace(text.String())
}

func (m maker) product() Product {
	p := Product{
		ID:         m.uuid(),
		Brand:      m.oneOf(brands),
		Category:   m.oneOf(categories),
		Price:      math.Round(100+m.Float64()*(maxPrice-1)*100) / 100,
		Rating:     float64(m.between(10, 50)) / 10,
		Reviews:    m.IntN(5000),
		Attributes: make(map[string]string),
	}
	p.Name = p.Brand + " " + m.oneOf(adjectives) + " " + m.oneOf(nouns)
	var paragraphs []string
	for range 5 {
		paragraphs = append(paragraphs, m.paragraph())
	}
	p.Description = strings.Join(paragraphs, "\n\n")
	for range m.between(5, 15) {
		p.Tags = append(p.Tags, m.oneOf(adjectives))
	}
	for _, name := range attributes {
		p.Attributes[name] = m.oneOf(adjectives)
	}
	for i := range m.between(3, 8) {
		p.Images = append(p.Images, fmt.Sprintf("https://img.example.com/%s/%d.jpg", p.ID, i+1))
	}
	return p
}
