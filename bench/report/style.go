package report

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"gatebench/gateways"
)

// style is how one gateway looks in every chart.
type style struct {
	colour color.NRGBA
	shape  shape
}

// The first seven are Okabe and Ito's palette for colour-blind readers, less its yellow, which is faint on white.
// The rest are from Paul Tol's muted scheme.
var colours = []color.NRGBA{
	{0xe6, 0x9f, 0x00, 0xff}, {0x00, 0x9e, 0x73, 0xff}, {0xcc, 0x79, 0xa7, 0xff}, {0xd5, 0x5e, 0x00, 0xff}, {0x00, 0x72, 0xb2, 0xff},
	{0x00, 0x00, 0x00, 0xff}, {0x56, 0xb4, 0xe9, 0xff}, {0x88, 0x22, 0x55, 0xff}, {0x99, 0x99, 0x33, 0xff}, {0x33, 0x22, 0x88, 0xff}, {0x11, 0x77, 0x33, 0xff},
}

var grey = color.NRGBA{0x80, 0x86, 0x8e, 0xff}

// shape is a regular polygon or, with an inner radius, a star.
type shape struct {
	corners     int
	turn, inner float64
}

var shapes = []shape{
	{4, math.Pi / 4, 0}, {3, math.Pi / 2, 0}, {3, -math.Pi / 2, 0}, {4, 0, 0}, circle,
	{5, math.Pi / 2, 0.45}, {3, 0, 0}, {4, math.Pi / 4, 0.4}, {3, math.Pi, 0}, {5, math.Pi / 2, 0},
}

var circle = shape{corners: 20}

// assignStyles gives a gateway that has a model's name the same look in every run, and the others what is left.
func assignStyles(names []string) map[string]style {
	styles, models := map[string]style{}, gateways.Names()
	next := len(models)
	for _, name := range names {
		i := slices.Index(models, name)
		if i < 0 {
			i, next = next, next+1
		}
		styles[name] = style{colours[i%len(colours)], shapes[i%len(shapes)]}
	}
	return styles
}

type marker struct {
	shape
	hollow bool
}

// DrawGlyph implements draw.GlyphDrawer.
func (m marker) DrawGlyph(c *draw.Canvas, glyph draw.GlyphStyle, at vg.Point) {
	radius := glyph.Radius
	if m.corners < circle.corners {
		radius *= 1.25 // so that all shapes look about as large
	}
	var outline vg.Path
	corner := func(step float64, distance vg.Length) {
		angle := m.turn + 2*math.Pi*step/float64(m.corners)
		point := vg.Point{X: at.X + distance*vg.Length(math.Cos(angle)), Y: at.Y + distance*vg.Length(math.Sin(angle))}
		if outline == nil {
			outline.Move(point)
		} else {
			outline.Line(point)
		}
	}
	for i := range m.corners {
		if corner(float64(i), radius); m.inner > 0 {
			corner(float64(i)+0.5, radius*vg.Length(m.inner))
		}
	}
	outline.Close()
	if c.SetColor(glyph.Color); m.hollow {
		c.SetColor(color.White)
	}
	c.Fill(outline)
	c.SetLineStyle(draw.LineStyle{Color: glyph.Color, Width: 1})
	c.Stroke(outline)
}

func (s style) glyph(hollow bool) draw.GlyphStyle {
	return draw.GlyphStyle{Color: s.colour, Radius: 3, Shape: marker{s.shape, hollow}}
}

func (s style) line(dashed bool) draw.LineStyle {
	line := draw.LineStyle{Color: s.colour, Width: 1.3}
	if dashed {
		line.Dashes = []vg.Length{3, 3}
	}
	return line
}
