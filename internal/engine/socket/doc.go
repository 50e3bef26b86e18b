// Package socket is one non-blocking connection under a poller, for the server
// and the client alike. It exists only on Linux.
//
// socket_linux.go is a socket's life, io_linux.go its reading and writing, and
// wait_linux.go its deadlines. descriptor_linux.go and accept_linux.go get the
// descriptors.
package socket
