package report

import (
	"slices"
	"strings"

	pretty "github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

// table is text, whatever it is later written in.
type table struct {
	Title      string
	Columns    []column
	Rows       []row
	Notes      []string
	InTerminal bool
}

type column struct {
	Name    string
	Numeric bool
}

// Class is for the page. On a phone the minor columns make way, and the gateway's stays in view as the rest scroll.
func (c column) Class() string {
	classes := []string{"text"}
	if c.Numeric {
		classes[0] = "number"
	}
	switch c.Name {
	case "gateway":
		classes = append(classes, "fixed")
	case "rounds", "p50 ms", "added ms", "stage":
		classes = append(classes, "minor")
	}
	return strings.Join(classes, " ")
}

type row struct {
	Cells []string
	// Divides is set on the first row of a group.
	Divides bool
}

// newTable takes column names; those that start with ">" hold numbers.
func newTable(title string, names ...string) *table {
	t := &table{Title: title}
	for _, name := range names {
		name, numeric := strings.CutPrefix(name, ">")
		t.Columns = append(t.Columns, column{name, numeric})
	}
	return t
}

// add starts a new group whenever the first cell changes.
func (t *table) add(cells ...string) {
	t.Rows = append(t.Rows, row{cells, len(t.Rows) > 0 && t.Rows[len(t.Rows)-1].Cells[0] != cells[0]})
}

// dropEmptyColumns takes out the columns that have nothing in any row.
func (t *table) dropEmptyColumns() {
	for i := len(t.Columns) - 1; i >= 0; i-- {
		if !slices.ContainsFunc(t.Rows, func(r row) bool { return r.Cells[i] != "" && r.Cells[i] != missing }) {
			t.Columns = slices.Delete(t.Columns, i, i+1)
			for j := range t.Rows {
				t.Rows[j].Cells = slices.Delete(t.Rows[j].Cells, i, i+1)
			}
		}
	}
}

func (t *table) plain() string {
	writer := pretty.NewWriter()
	style := pretty.StyleLight
	style.Format.Header, style.Options.DrawBorder, style.Options.SeparateColumns = text.FormatDefault, false, false
	writer.SetStyle(style)
	writer.SuppressTrailingSpaces()
	var header pretty.Row
	var configs []pretty.ColumnConfig
	for i, c := range t.Columns {
		if header = append(header, c.Name); c.Numeric {
			configs = append(configs, pretty.ColumnConfig{Number: i + 1, Align: text.AlignRight, AlignHeader: text.AlignRight})
		}
	}
	writer.AppendHeader(header)
	writer.SetColumnConfigs(configs)
	for _, r := range t.Rows {
		cells := make(pretty.Row, len(r.Cells))
		for i, cell := range r.Cells {
			cells[i] = printable(cell)
		}
		writer.AppendRow(cells)
	}
	out := t.Title + "\n" + writer.Render() + "\n"
	for _, note := range t.Notes {
		out += wrap(note) + "\n"
	}
	return out
}
