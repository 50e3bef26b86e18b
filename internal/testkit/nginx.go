package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Nginx runs one nginx process until the test ends, with directives inside its
// server block. It returns the URL, and the directory that is its root.
func Nginx(t testing.TB, directives string) (url, root string) {
	t.Helper()
	program, addr, dir := Program(t, "nginx"), FreeAddr(t), t.TempDir()
	config := fmt.Sprintf(`daemon off; master_process off; pid pid; events {}
http {
	access_log off; client_body_temp_path body; proxy_temp_path proxy;
	fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
	server { listen %s; root .; %s }
}`, addr, directives)
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cmd.Process.Kill()
		cmd.Wait()
	})
	Eventually(t, "nginx to listen", func() bool { return Listening(addr) })
	return "http://" + addr, dir
}
