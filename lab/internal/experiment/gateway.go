package experiment

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/briskhttp/brisk/lab/internal/results"
)

var clients = Experiment{
	Name: "client", About: "what a call costs the program that makes it; here the clients are what is measured",
	cases: []workload{{
		name: "small", work: "GET /ping from 100 goroutines", targets: get("/ping"), connections: 100, role: calls, backend: "brisk",
		servers: []string{"fasthttp-client", "brisk-client", "nethttp-client", "brisk-roundtripper"},
	}},
	findings: func(e *results.Experiment) []results.Finding {
		return targetFindings(e, target{"small", "brisk-client", "fasthttp-client", 1.1}, target{"small", "brisk-roundtripper", "nethttp-client", 1.5})
	},
}

var proxies = Experiment{
	Name: "proxy", About: "reverse proxies in front of one upstream",
	cases: []workload{{
		name: "small", work: "GET /ping", targets: get("/ping"), connections: 100, role: forwards, backend: "brisk",
		servers: []string{"httputil", "brisk-proxy", "nginx", "fasthttp-proxy", "httputil-unpooled"},
	}},
	findings: func(e *results.Experiment) []results.Finding {
		return targetFindings(e, target{"small", "brisk-proxy", "httputil", 3}, target{"small", "brisk-proxy", "httputil-unpooled", 3}, target{"small", "brisk-proxy", "nginx", 1})
	},
}

// nginxConfig does the other proxies' work, and keeps every connection open.
const nginxConfig = `daemon off; master_process off; pid pid;
events { worker_connections 4096; }
http {
	access_log off; server_tokens off; keepalive_requests 1000000000;
	client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
	upstream backend { server 127.0.0.1:%s; keepalive 1024; keepalive_requests 1000000000; }
	server {
		listen 127.0.0.1:%s;
		location / {
			proxy_pass http://backend; proxy_http_version 1.1; proxy_set_header Connection "";
			proxy_set_header X-Forwarded-For $remote_addr; proxy_set_header X-Forwarded-Host $http_host; proxy_set_header X-Forwarded-Proto $scheme;
		}
	}
}`

func (b *builder) nginxCommand(ctx context.Context, port, backend string) ([]string, error) {
	banner, err := exec.CommandContext(ctx, "nginx", "-v").CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("nginx -v: %w", err)
	}
	_, b.versions["nginx"], _ = strings.Cut(strings.TrimSpace(string(banner)), "/")
	dir, err := os.MkdirTemp(b.dir, "nginx")
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, backend, port), 0o600)
	}
	return []string{"nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr"}, err
}
