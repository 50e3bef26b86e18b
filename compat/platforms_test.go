package compat

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// To compile the standard library for each of these would take minutes.
func TestTheLibraryTypeChecksOnOtherSystems(t *testing.T) {
	if testing.Short() {
		t.Skip("this type-checks the standard library five times")
	}
	for _, target := range []string{"darwin/arm64", "windows/amd64", "freebsd/amd64", "linux/arm64", "linux/386"} {
		system, processor, _ := strings.Cut(target, "/")
		loaded, err := packages.Load(&packages.Config{
			Mode: packages.LoadAllSyntax &^ packages.NeedTypesInfo,
			Dir:  "..",
			Env:  append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0"),
		}, "./...")
		if err != nil || len(loaded) == 0 {
			t.Fatalf("%s: %d packages: %v", target, len(loaded), err)
		}
		for p := range packages.Postorder(loaded) {
			for _, err := range p.Errors {
				t.Errorf("%s: %v", target, err)
			}
		}
	}
}
