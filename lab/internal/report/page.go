package report

import (
	_ "embed"
	"html/template"
	"io"
	"strings"

	"github.com/briskhttp/brisk/lab/internal/results"
)

//go:embed page.html
var pageSource string

var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"tables": tables, "settings": settings, "caseCharts": caseCharts, "join": strings.Join,
	"benchmarkTable": benchmarkTable, "benchmarkChart": benchmarkChart, "benchmarkNotes": benchmarkNotes,
}).Parse(pageSource))

// Page writes a run as one HTML page that needs no other file and no network.
func Page(w io.Writer, f *results.File) error { return page.Execute(w, f) }
