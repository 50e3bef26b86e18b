package brisk_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/internal/testkit"
)

func TestTheManualsSnippetsAndLinks(t *testing.T) {
	comments := regexp.MustCompile(`(?m)(^|\s)//.*$`)
	bare := func(code string) string {
		return strings.Join(strings.Fields(comments.ReplaceAllString(code, "")), " ")
	}
	var examples string
	testkit.Check(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, "example_test.go") {
			text, readErr := os.ReadFile(path)
			examples, err = examples+bare(string(text)), readErr
		}
		return err
	}))
	pages, _ := filepath.Glob("docs/*.md")
	snippets := 0
	for _, page := range append(pages, "README.md") {
		text, err := os.ReadFile(page)
		testkit.Check(t, err)
		for _, snippet := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			snippets++
			if !strings.Contains(examples, bare(snippet[1])) {
				t.Errorf("%s: no Example has:\n%s", page, snippet[1])
			}
		}
		for _, link := range regexp.MustCompile(`\]\(([\w-]*[./][\w./-]*)(#[\w-]+)?\)`).FindAllStringSubmatch(string(text), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
	if snippets == 0 {
		t.Error("found no snippet")
	}
}
