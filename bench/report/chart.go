package report

import (
	"bytes"
	"errors"
	"fmt"
	"image/color"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// chart is a set of lines, and how to draw them.
type chart struct {
	Name, Title string
	SVG         []byte // set by renderCharts

	x, y  axis
	lines []line
	// bands shade spans of x. cells, for a map, are drawn in place of lines.
	bands [][2]float64
	cells []cell

	placeX, placeY func(float64) float64 // set by draw
}

type line struct {
	label string
	style style
	dots  []dot
	// gaps are the dots that follow one with no value, and so are not joined to the one before.
	gaps []int
	// guide lines are dashed and have no markers; loose dots are not joined.
	guide, loose bool
}

// dot is a value with its interval, which may be NaN. A hollow one is only a lower bound.
type dot struct {
	x, y, low, high float64
	hollow          bool
}

func plainDot(x, y float64) dot { return dot{x: x, y: y, low: math.NaN(), high: math.NaN()} }

type cell struct {
	x, y   float64
	label  string
	colour color.NRGBA
}

const (
	chartWidth, plotHeight = 470, 270
	legendRow              = 13
	pngDPI                 = 130
)

func textStyle(size vg.Length) text.Style {
	return text.Style{Color: color.Black, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}, Handler: plot.DefaultTextHandler, YAlign: text.YCenter}
}

// prune drops what cannot be drawn, and reports whether anything but guides is left.
func (c *chart) prune() bool {
	for i := range c.lines {
		l, kept := &c.lines[i], 0
		for _, d := range l.dots {
			if !math.IsNaN(d.y) && !math.IsInf(d.y, 0) {
				l.dots[kept] = d
				kept++
			} else {
				l.gaps = append(l.gaps, kept)
			}
		}
		l.dots = l.dots[:kept]
	}
	c.lines = slices.DeleteFunc(c.lines, func(l line) bool { return len(l.dots) == 0 })
	return len(c.cells) > 0 || slices.ContainsFunc(c.lines, func(l line) bool { return !l.guide })
}

func renderCharts(charts []*chart) ([]File, error) {
	files, failures := make([]File, 2*len(charts)), make([]error, len(charts))
	var drawing sync.WaitGroup
	for i, c := range charts {
		drawing.Go(func() {
			var svg, png bytes.Buffer
			height := plotHeight + legendRow*vg.Length(len(c.legendRows())) + 10
			vector := vgsvg.New(chartWidth, height)
			raster := vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(chartWidth, height), vgimg.UseDPI(pngDPI))}
			c.draw(draw.New(vector))
			c.draw(draw.New(raster))
			_, svgErr := vector.WriteTo(&svg)
			_, pngErr := raster.WriteTo(&png)
			// These have the same widths, so text fits wherever Liberation is not installed.
			c.SVG = bytes.ReplaceAll(svg.Bytes(), []byte("font-family:Liberation Sans"), []byte("font-family:Liberation Sans,Arial,Helvetica,sans-serif"))
			files[2*i], files[2*i+1] = File{"charts/" + c.Name + ".svg", c.SVG}, File{"charts/" + c.Name + ".png", png.Bytes()}
			failures[i] = errors.Join(svgErr, pngErr)
		})
	}
	drawing.Wait()
	return files, errors.Join(failures...)
}

func (c *chart) draw(canvas draw.Canvas) {
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	p := plot.New()
	p.Title.Text, p.Title.Padding, p.Title.TextStyle.Font = fmt.Sprintf("%.80s", c.Title), 8, textStyle(12).Font
	for _, a := range []*plot.Axis{&p.X, &p.Y} {
		a.Label.TextStyle.Font, a.Tick.Label.Font, a.Label.Padding, a.Padding = textStyle(10).Font, textStyle(9).Font, 4, 0
		a.Color, a.Tick.Color, a.Tick.Length = grey, grey, 3
	}
	if c.cells == nil {
		grid := plotter.NewGrid()
		grid.Horizontal.Color, grid.Vertical.Color = color.Gray{0xd8}, color.Gray{0xd8}
		p.Add(grid)
	}
	p.Add(c)
	var xs, ys []float64
	for _, l := range c.lines {
		for _, d := range l.dots {
			if xs, ys = append(xs, d.x), append(ys, d.y); !math.IsNaN(d.low) {
				ys = append(ys, d.low, d.high)
			}
		}
	}
	for _, box := range c.cells {
		xs, ys = append(xs, box.x-0.45, box.x+0.45), append(ys, box.y-0.45, box.y+0.45)
	}
	c.placeX, c.placeY = c.x.fit(&p.X, xs), c.y.fit(&p.Y, ys)
	p.Draw(draw.Crop(canvas, 4, -12, canvas.Size().Y-plotHeight, -6))
	c.drawLegend(canvas)
}

// Plot implements plot.Plotter. The library's own plotters cannot vary markers and dashes along a line.
func (c *chart) Plot(canvas draw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&canvas)
	at := func(x, y float64) vg.Point {
		return vg.Point{X: toX(c.placeX(x)), Y: toY(min(c.placeY(y), p.Y.Max))}
	}
	fill := func(colour color.Color, from, to vg.Point) {
		canvas.FillPolygon(colour, []vg.Point{from, {X: to.X, Y: from.Y}, to, {X: from.X, Y: to.Y}})
	}
	for _, band := range c.bands {
		fill(bandColour, at(band[0], math.Inf(-1)), at(band[1], math.Inf(1)).Add(vg.Point{X: 1}))
	}
	for _, box := range c.cells {
		box.colour.A = 0x60
		from, to := at(box.x-0.48, box.y-0.48), at(box.x+0.48, box.y+0.48)
		fill(box.colour, from, to)
		label := textStyle(9)
		if label.XAlign = text.XCenter; label.Width(box.label) < to.X-from.X && label.Height(box.label) < to.Y-from.Y {
			canvas.FillText(label, at(box.x, box.y), box.label)
		}
	}
	for _, l := range c.lines {
		for i := 1; i < len(l.dots) && !l.loose; i++ {
			if from, to := l.dots[i-1], l.dots[i]; !slices.Contains(l.gaps, i) {
				canvas.StrokeLines(l.style.line(l.guide || from.hollow || to.hollow), []vg.Point{at(from.x, from.y), at(to.x, to.y)})
			}
		}
	}
	for _, l := range c.lines {
		const mostMarkers = 16
		for i, d := range l.dots {
			if !math.IsNaN(d.low) {
				low, high, tip := at(d.x, d.low), at(d.x, d.high), vg.Point{X: 3}
				canvas.StrokeLines(draw.LineStyle{Color: l.style.colour, Width: 0.8},
					[]vg.Point{low, high}, []vg.Point{low.Sub(tip), low.Add(tip)}, []vg.Point{high.Sub(tip), high.Add(tip)})
			}
			if !l.guide && (l.loose || d.hollow || i%(len(l.dots)/mostMarkers+1) == 0) {
				canvas.DrawGlyphNoClip(l.style.glyph(d.hollow), at(d.x, d.y))
			}
		}
	}
}

var bandColour = color.NRGBA{0xf0, 0xe4, 0x42, 0x48}
