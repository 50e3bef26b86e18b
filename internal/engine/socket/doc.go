// Package socket is one non-blocking connection under a poller, for the server
// and the client alike. It exists only on Linux.
//
// socket_linux.go opens and closes a socket, io_linux.go reads and writes it, and
// wait_linux.go has its deadlines. descriptor_linux.go and accept_linux.go get the
// descriptors.
package socket
