module github.com/briskhttp/brisk

go 1.26.0

require (
	golang.org/x/net v0.65.0
	golang.org/x/sys v0.51.0
)
