package report

import (
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// The legend goes under the plot, because the library's would cover data.

type legendEntry struct {
	label  string
	sample func(canvas draw.Canvas, centre vg.Point)
}

const (
	legendFont   = 9
	sampleWidth  = 24
	legendMargin = 14
)

func (c *chart) legend() (entries []legendEntry) {
	half := vg.Point{X: 9}
	var anyHollow, anyInterval bool
	for _, l := range c.lines {
		entries = append(entries, legendEntry{l.label, func(canvas draw.Canvas, centre vg.Point) {
			if !l.loose {
				canvas.StrokeLines(l.style.line(l.guide), []vg.Point{centre.Sub(half), centre.Add(half)})
			}
			if !l.guide {
				canvas.DrawGlyphNoClip(l.style.glyph(false), centre)
			}
		}})
		anyHollow = anyHollow || slices.ContainsFunc(l.dots, func(d dot) bool { return d.hollow })
		anyInterval = anyInterval || slices.ContainsFunc(l.dots, func(d dot) bool { return !math.IsNaN(d.low) })
	}
	neutral := style{grey, circle}
	if anyHollow {
		entries = append(entries, legendEntry{"hollow: held down by the rig", func(canvas draw.Canvas, centre vg.Point) {
			canvas.DrawGlyphNoClip(neutral.glyph(true), centre)
		}})
	}
	if anyInterval {
		entries = append(entries, legendEntry{"95% interval over rounds", func(canvas draw.Canvas, centre vg.Point) {
			canvas.StrokeLine2(neutral.line(false), centre.X, centre.Y-4, centre.X, centre.Y+4)
		}})
	}
	if c.bands != nil {
		entries = append(entries, legendEntry{"event", func(canvas draw.Canvas, centre vg.Point) {
			canvas.StrokeLines(draw.LineStyle{Color: bandColour, Width: 9}, []vg.Point{centre.Sub(half), centre.Add(half)})
		}})
	}
	return entries
}

func (e legendEntry) width() vg.Length {
	return sampleWidth + textStyle(legendFont).Width(e.label) + legendMargin
}

// legendRows fills each row before it starts another.
func (c *chart) legendRows() (rows [][]legendEntry) {
	var room vg.Length
	for _, entry := range c.legend() {
		if entry.width() > room {
			rows, room = append(rows, nil), chartWidth-legendMargin
		}
		rows[len(rows)-1], room = append(rows[len(rows)-1], entry), room-entry.width()
	}
	return rows
}

func (c *chart) drawLegend(canvas draw.Canvas) {
	for i, row := range c.legendRows() {
		left := vg.Point{X: legendMargin, Y: canvas.Size().Y - plotHeight - legendRow*vg.Length(i) - 11}
		for _, entry := range row {
			entry.sample(canvas, left.Add(vg.Point{X: sampleWidth/2 - 2}))
			canvas.FillText(textStyle(legendFont), left.Add(vg.Point{X: sampleWidth}), entry.label)
			left.X += entry.width()
		}
	}
}
