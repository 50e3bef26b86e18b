//go:build !linux

package load

var newSockets = newPortableSockets
