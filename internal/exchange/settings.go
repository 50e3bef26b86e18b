package exchange

// Settings are what a router gives to its handlers' requests. Nil means the default.
type Settings struct {
	OnError  func(Handle, error)
	Validate func(any) error
	JSON     *JSONCodec
}

// A JSONCodec is a brisk.JSONCodec.
type JSONCodec struct {
	Marshal   func(v any) ([]byte, error)
	Unmarshal func(data []byte, v any) error
}

// A Scope is the settings of a router or of a group.
type Scope struct {
	Settings
	Parent *Scope // nil for the root
}

// apply overrides s with the settings of the scope and of those above it.
func (scope *Scope) apply(s *Settings) {
	if scope.Parent != nil {
		scope.Parent.apply(s)
	}
	if scope.OnError != nil {
		s.OnError = scope.OnError
	}
	if scope.Validate != nil {
		s.Validate = scope.Validate
	}
	if scope.JSON != nil {
		s.JSON = scope.JSON
	}
}

// Settings returns the settings in force for the request.
func (h Handle) Settings() Settings {
	x := h.lock()
	if x == nil {
		return Settings{}
	}
	defer x.mu.Unlock()
	return x.in.settings
}
