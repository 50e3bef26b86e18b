package main

import (
	"bufio"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/brisktest"
	"github.com/briskhttp/brisk/internal/products"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestCatalogueMatchesItsDescription(t *testing.T) {
	catalog := products.New()
	uuid := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	for i, p := range catalog.Products {
		size := len(catalog.Encoded[i])
		if size < 3000 || size > 5120 || !uuid.MatchString(p.ID) || strings.Count(p.Description, "\n\n") != 4 ||
			len(p.Tags) < 5 || len(p.Tags) > 15 || len(p.Attributes) != 7 || len(p.Images) < 3 || len(p.Images) > 8 {
			t.Fatalf("%d bytes: %+v", size, p)
		}
	}
	if len(catalog.Products) != 500 || !slices.EqualFunc(catalog.Lists, products.New().Lists, slices.Equal) {
		t.Error("the catalogue should be the same 500 products every time")
	}

	catalog.Products = []products.Product{{Brand: "b", Price: 1000}, {Brand: "a", Price: 100}, {Brand: "b", Price: 400}}
	s := catalog.Summarise([]int{0, 1, 2})
	if !slices.Equal(s.ByPrice, []int{1, 2, 0}) || s.Mean != 500 || math.Abs(s.Deviation-374.1657) > 1e-4 ||
		s.Histogram != [10]int{1: 1, 4: 1, 9: 1} || s.TopBrands[0] != (products.BrandCount{Brand: "b", Count: 2}) {
		t.Errorf("summary: %+v", s)
	}
}

func TestRoutes(t *testing.T) {
	server := brisktest.NewServer(t, routes(products.New()))
	get := func(path string, status int, v any) {
		res, err := server.Client().Get(server.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		defer res.Body.Close()
		if err := json.NewDecoder(res.Body).Decode(v); err != nil || res.StatusCode != status {
			t.Fatalf("%s: %s, %v", path, res.Status, err)
		}
	}
	var simple, problem struct{ Message, Detail string }
	var one products.Product
	var list []products.Product
	var summary products.Summary
	get("/simple?x", 200, &simple)
	get("/read", 200, &one)
	get("/list", 200, &list)
	get("/compute", 200, &summary)
	get("/nowhere", 404, &problem)
	if simple.Message != "hi" || one.Name == "" || len(list) < 20 || len(list) > 30 || len(summary.ByPrice) != 100 || problem.Detail == "" {
		t.Errorf("got %v, %q, %d products, %v, %v", simple, one.Name, len(list), summary, problem)
	}
}

func TestRealClientsAndCtrlC(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send Ctrl-C to a child")
	}
	cmd := exec.CommandContext(t.Context(), testkit.Build(t, "."), "-addr", "127.0.0.1:0")
	pipe, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	out := bufio.NewReader(pipe)
	line, _ := out.ReadString('\n')
	url := regexp.MustCompile(`http://\S+`).FindString(line)

	for name, client := range map[string]struct {
		args      []string
		want, not string
	}{
		"curl": {[]string{"-sS", "--noproxy", "*", url + "/simple", url + "/simple", "-w", "%{num_connects}"}, `{"message":"hi"}1{"message":"hi"}0`, "curl:"},
		"ab":   {[]string{"-k", "-l", "-n", "2000", "-c", "10", url + "/read"}, "Failed requests:        0\nKeep-Alive requests:    2000", "Non-2xx"},
		"wrk":  {[]string{"-t1", "-c10", "-d1s", url + "/list"}, "Requests/sec", "Socket errors"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := exec.Command(testkit.Program(t, name), client.args...).CombinedOutput()
			if err != nil || !strings.Contains(string(got), client.want) || strings.Contains(string(got), client.not) {
				t.Errorf("%v\n%s", err, got)
			}
		})
	}

	t.Run("browser", func(t *testing.T) {
		if dom := testkit.Browse(t, url+"/"); !strings.Contains(dom, `<a href="/compute">`) {
			t.Error(dom)
		}
	})

	cmd.Process.Signal(os.Interrupt)
	rest, _ := io.ReadAll(out)
	if err := cmd.Wait(); err != nil || string(rest) != "catalog: stopped\n" {
		t.Errorf("after Ctrl-C: %q, %v", rest, err)
	}
}

func TestPrefork(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no prefork")
	}
	cmd := exec.CommandContext(t.Context(), testkit.Build(t, "."), "-addr", "127.0.0.1:0", "-prefork")
	pipe, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	out := bufio.NewReader(pipe)
	line, _ := out.ReadString('\n')
	res, err := http.Get("http://" + regexp.MustCompile(`127\S+`).FindString(line) + "/read")
	if err != nil || res.Body.Close() != nil || res.StatusCode != 200 {
		t.Errorf("%s: %v, %v", line, res, err)
	}
	cmd.Process.Signal(os.Interrupt)
	rest, _ := io.ReadAll(out)
	if err := cmd.Wait(); err != nil || strings.Count(string(rest), "catalog: stopped\n") != 1 {
		t.Errorf("after Ctrl-C: %q, %v", rest, err)
	}
}
