package socket

import (
	"syscall"
	"testing"
)

func BenchmarkSyscalls(b *testing.B) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		b.Fatal(err)
	}
	defer syscall.Close(pair[0])
	defer syscall.Close(pair[1])
	buf := make([]byte, 100)
	b.Run("raw", func(b *testing.B) {
		for b.Loop() {
			send(pair[0], buf, 0)
			recv(pair[1], buf)
		}
	})
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			syscall.Write(pair[0], buf)
			syscall.Read(pair[1], buf)
		}
	})
}
