package route

// children is a map that is a list while that is quicker.
type children[V any] struct {
	keys   []string
	values []*V
	index  map[string]*V
}

const longestList = 6

func (c *children[V]) get(key string) *V {
	if c.index != nil {
		return c.index[key]
	}
	for i, k := range c.keys {
		if k == key {
			return c.values[i]
		}
	}
	return nil
}

func (c *children[V]) ensure(key string) *V {
	v := c.get(key)
	if v != nil {
		return v
	}
	v = new(V)
	c.keys, c.values = append(c.keys, key), append(c.values, v)
	if c.index != nil {
		c.index[key] = v
	} else if len(c.keys) > longestList {
		c.index = make(map[string]*V)
		for i, k := range c.keys {
			c.index[k] = c.values[i]
		}
	}
	return v
}
