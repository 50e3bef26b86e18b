//go:build unix && !linux

package prefork

import (
	"errors"
	"os"
	"syscall"
)

// See system_linux.go for what these do there. Without dieWithParent, a worker ends
// when it finds the control socket closed.

func sharePort(uintptr) error             { return errors.ErrUnsupported }
func blockNewConns(*os.File) error        { return nil }
func dieWithParent() *syscall.SysProcAttr { return nil }
func pinCPUs(_, _ int) (func(), error)    { return func() {}, nil }
func pathOf(*os.File) string              { return "" }
