package tiff

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const joinFiles = "a buffer reads one file, so save the dataset as a single OME-TIFF (Bio-Formats' bfconvert does), or " + takePages

// findOME chooses among the Images of an OME-TIFF, and puts its planes in order.
func (c *chain) findOME(doc *omeDocument, whole series, o Options) (series, error) {
	if doc.BinaryOnly != nil {
		return series{}, fmt.Errorf("it is one of several files of an OME-TIFF dataset, which %.200q describes; %s",
			doc.BinaryOnly.MetadataFile, joinFiles)
	}
	images := slices.DeleteFunc(slices.Clone(doc.Images), func(m omeImage) bool { return len(m.Pixels.TiffData) == 0 })
	if len(images) == 0 && len(doc.Images) > 1 {
		return series{}, fmt.Errorf("its OME-XML has %d series, and no TiffData to say which pages are whose; %s", len(doc.Images), takePages)
	}
	if len(images) == 0 {
		return only(whole, o.Member)
	}
	self := doc.self(o.FileName)
	titles := make([]title, len(images))
	for i, m := range images {
		titles[i] = title{m.Name, fmt.Sprintf("%d by %d pixels", m.Pixels.SizeX, m.Pixels.SizeY)}
		if m.Pixels.otherFile(self) != "" {
			titles[i].remark = "with planes in other files"
		}
	}
	i, err := choose(titles, o.Member)
	if err != nil {
		return series{}, err
	}
	if other := images[i].Pixels.otherFile(self); other != "" {
		return series{}, fmt.Errorf("it is one of several files of an OME-TIFF dataset, with planes in %.200q; %s", other, joinFiles)
	}
	pages, err := c.placePlanes(images[i].Pixels)
	if err != nil {
		return series{}, err
	}
	return series{notes{signed: whole.signed}, pages}, nil
}

// self finds how the document refers to this file. A UUID comes first, since it outlives a renaming.
func (doc *omeDocument) self(fileName string) omeFile {
	set := map[omeFile]bool{}
	for _, m := range doc.Images {
		for _, data := range m.Pixels.TiffData {
			set[data.File] = true
		}
	}
	files := slices.Collect(maps.Keys(set))
	for _, fits := range []func(omeFile) bool{
		func(f omeFile) bool { return doc.UUID != "" && f.UUID == doc.UUID },
		func(f omeFile) bool { return f.FileName != "" && strings.EqualFold(f.FileName, fileName) },
		func(omeFile) bool { return doc.UUID == "" },
	} {
		found := slices.DeleteFunc(slices.Clone(files), func(f omeFile) bool { return !fits(f) })
		if len(found) == 1 {
			return found[0]
		}
	}
	return omeFile{}
}

// otherFile names a file besides self that has some of the planes, if there is one.
func (p omePixels) otherFile(self omeFile) string {
	for _, data := range p.TiffData {
		if data.File != self && data.File != (omeFile{}) {
			return cmp.Or(data.File.FileName, data.File.UUID)
		}
	}
	return ""
}

// placePlanes gives the page of each plane, in the DimensionOrder.
func (c *chain) placePlanes(p omePixels) ([]int, error) {
	start, _ := p.TiffData[0].span()
	if start < 0 || start >= int64(len(c.links)) {
		return nil, misfit(fmt.Errorf("it has a plane in IFD %d, and the file has %d pages", start, len(c.links)))
	}
	l := c.links[start]
	if l.err != nil {
		return nil, l.err
	}
	grid, err := p.grid(l.geometry)
	if err != nil {
		return nil, misfit(err)
	}
	pages, err := grid.place(p.TiffData, int64(len(c.links)))
	if err != nil {
		return nil, misfit(err)
	}
	return pages, nil
}

func misfit(err error) error {
	return fmt.Errorf("its OME-XML does not fit its pages: %w; save it again, or %s", err, takePages)
}

// span gives the first page and the number of pages, which is nil for as many as there are.
func (d tiffData) span() (start int64, count *int64) {
	count = cmp.Or(d.PlaneCount, d.NumPlanes)
	if d.IFD == nil {
		return 0, count
	}
	return *d.IFD, cmp.Or(count, new(int64(1)))
}

// A planeGrid numbers the planes of one Image.
type planeGrid struct {
	order string // Z, C and T, the fastest first
	sizes map[rune]int64
}

func (p omePixels) grid(page geometry) (planeGrid, error) {
	samples := page.channels * page.planes
	stated := samples
	if len(p.Channel) > 0 {
		stated = cmp.Or(p.Channel[0].SamplesPerPixel, samples)
	}
	// SizeC counts samples, and a page holds all samples of a channel.
	g := planeGrid{strings.TrimPrefix(p.DimensionOrder, "XY"), map[rune]int64{'Z': p.SizeZ, 'C': ceilDiv(p.SizeC, samples), 'T': p.SizeT}}
	switch {
	case !slices.Contains([]string{"XYZCT", "XYZTC", "XYCZT", "XYCTZ", "XYTZC", "XYTCZ"}, p.DimensionOrder):
		return g, fmt.Errorf("%.20q is no DimensionOrder", p.DimensionOrder)
	case g.planes() == 0:
		return g, errors.New("SizeZ, SizeC or SizeT is missing or out of range")
	case p.SizeX != page.width || p.SizeY != page.height || stated != samples:
		return g, fmt.Errorf("it states %d by %d pixels of %d samples, and a page has %s", p.SizeX, p.SizeY, stated, page)
	}
	return g, nil
}

func (g planeGrid) planes() int64 { return product([]int64{g.sizes['Z'], g.sizes['C'], g.sizes['T']}) }

func (g planeGrid) index(d tiffData) (int64, error) {
	first := map[rune]int64{'Z': d.FirstZ, 'C': d.FirstC, 'T': d.FirstT}
	index, stride := int64(0), int64(1)
	for _, axis := range g.order {
		if first[axis] < 0 || first[axis] >= g.sizes[axis] {
			return 0, fmt.Errorf("a First%c is %d, and that axis has %d planes", axis, first[axis], g.sizes[axis])
		}
		index += first[axis] * stride
		stride *= g.sizes[axis]
	}
	return index, nil
}

func (g planeGrid) position(index int64) string {
	var parts []string
	for _, axis := range g.order {
		parts = append(parts, fmt.Sprintf("%c=%d", axis, index%g.sizes[axis]))
		index /= g.sizes[axis]
	}
	return strings.Join(parts, " ")
}

// place sees that every plane has one page, and a page of its own.
func (g planeGrid) place(runs []tiffData, filePages int64) ([]int, error) {
	const none = -1
	if g.planes() > filePages {
		return nil, fmt.Errorf("planes are missing: it states %d, and the file has %d pages", g.planes(), filePages)
	}
	pages := slices.Repeat([]int{none}, int(g.planes()))
	taken := make([]bool, filePages)
	for _, run := range runs {
		first, err := g.index(run)
		if err != nil {
			return nil, err
		}
		start, stated := run.span()
		count := g.planes() - first
		if stated != nil {
			count = *stated
		}
		if start < 0 || count < 0 || count > filePages-start || count > g.planes()-first {
			return nil, fmt.Errorf("%d planes from %s and IFD %d on pass the end of its %d planes or %d pages",
				count, g.position(first), start, g.planes(), filePages)
		}
		for i := range count {
			if pages[first+i] != none {
				return nil, fmt.Errorf("the plane %s is given twice", g.position(first+i))
			}
			if taken[start+i] {
				return nil, fmt.Errorf("IFD %d is given to two planes", start+i)
			}
			pages[first+i] = int(start + i)
			taken[start+i] = true
		}
	}
	if missing := slices.Index(pages, none); missing >= 0 {
		return nil, fmt.Errorf("the plane %s is missing", g.position(int64(missing)))
	}
	return pages, nil
}
