//go:build !race

package socket

import (
	"encoding/binary"
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never sleep, so they skip the scheduler's bookkeeping for a
// system call. The socket calls also skip the file layer that read and write
// go through. BenchmarkSyscalls measures both.

// maxSend bounds one call, because the garbage collector cannot stop it.
const maxSend = 1 << 20

func result(n uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func recv(fd int, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), unix.MSG_DONTWAIT, 0, 0)
	return result(n, errno)
}

func send(fd int, p []byte, flags int) (int, error) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(min(len(p), maxSend)),
		uintptr(flags|unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL), 0, 0)
	return result(n, errno)
}

func sendParts(fd int, parts [][]byte) (int, error) {
	var vector [4]unix.Iovec
	count, room := 0, maxSend
	for ; count < min(len(parts), len(vector)) && room > 0; count++ {
		size := min(len(parts[count]), room)
		vector[count].Base = unsafe.SliceData(parts[count])
		vector[count].SetLen(size)
		room -= size
	}
	msg := unix.Msghdr{Iov: &vector[0]}
	msg.SetIovlen(count)
	n, _, errno := syscall.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&msg)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	return result(n, errno)
}

func acceptSocket(listener uintptr) (int, *net.TCPAddr, error) {
	// File.Fd can make a listener block at any time, as when it is passed to a child.
	if flags, _, _ := syscall.RawSyscall(unix.SYS_FCNTL, listener, unix.F_GETFL, 0); flags&unix.O_NONBLOCK == 0 {
		return 0, nil, unix.EINVAL
	}
	var raw unix.RawSockaddrInet6 // an IPv4 address fits, with its port in the same place
	size := uint32(unsafe.Sizeof(raw))
	fd, _, errno := syscall.RawSyscall6(unix.SYS_ACCEPT4, listener, uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&size)),
		unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
	if errno != 0 {
		return 0, nil, errno
	}
	port := int(binary.BigEndian.Uint16((*[2]byte)(unsafe.Pointer(&raw.Port))[:]))
	if raw.Family == unix.AF_INET {
		return int(fd), tcpAddr(&unix.SockaddrInet4{Port: port, Addr: (*unix.RawSockaddrInet4)(unsafe.Pointer(&raw)).Addr}), nil
	}
	return int(fd), tcpAddr(&unix.SockaddrInet6{Port: port, Addr: raw.Addr, ZoneId: raw.Scope_id}), nil
}

func closeSocket(fd int) { syscall.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0) }
