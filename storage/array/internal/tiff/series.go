package tiff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// allPages is the member that stands for the pages as they lie in the file, whatever its series.
const allPages = "*"

// takePages is the way out for a file whose description cannot be followed.
const takePages = `give member = "` + allPages + `" to take this file's pages in their stored order`

// A series is one array of a file.
type series struct {
	notes
	pages []int
}

// A title is how a series is listed for the user to choose.
type title struct{ name, remark string }

// findSeries gives the series that member names. As in tifffile, a stated shape comes before OME-XML,
// which a program may have copied from another file.
func (c *chain) findSeries(n notes, o Options) (series, error) {
	whole := series{n, c.pagesWhere(c.isPicture)}
	if n.Shape != nil { // tifffile's marks can be trusted
		whole.pages = c.pagesWhere(unmarked)
	}
	if o.Member == allPages {
		return whole, nil
	}
	if n.Shape != nil {
		return c.findShaped(whole, o.Member)
	}
	doc, err := c.readOME()
	if err != nil {
		return series{}, err
	}
	if doc != nil {
		return c.findOME(doc, whole, o)
	}
	return only(whole, o.Member)
}

func only(s series, member string) (series, error) {
	_, err := choose(make([]title, 1), member)
	return s, err
}

// findShaped chooses among the arrays that tifffile has written to one file.
func (c *chain) findShaped(whole series, member string) (series, error) {
	list, err := c.shapedSeries(whole.pages)
	if err != nil {
		return series{}, err
	}
	if len(list) == 0 || member == "" && c.areFrames(list) {
		return only(whole, member)
	}
	titles := make([]title, len(list))
	for i, s := range list {
		titles[i] = title{s.name(), "shape " + strings.ReplaceAll(fmt.Sprint(s.Shape), " ", ", ")}
	}
	i, err := choose(titles, member)
	if err != nil {
		return series{}, err
	}
	return list[i], nil
}

func (s series) name() string {
	if s.Name == nil {
		return ""
	}
	return fmt.Sprint(s.Name)
}

// shapedSeries gives none unless the stated shapes account for all of the pages.
func (c *chain) shapedSeries(pages []int) (list []series, err error) {
	left := c.size // bounds the work where many pages share one long description
	for len(pages) > 0 {
		texts, err := c.descriptions(pages[0])
		if err != nil {
			return nil, err
		}
		for _, text := range texts {
			left -= int64(len(text))
		}
		n, err := readNotes(texts)
		if err != nil {
			return nil, err
		}
		count := c.pagesFor(n, pages[0])
		if count == 0 || left < 0 {
			return nil, nil
		}
		if count > int64(len(pages)) {
			return nil, fmt.Errorf("it is incomplete: its description promises %d pages, and it has %d; if that is meant, %s",
				count, len(pages), takePages)
		}
		list = append(list, series{n, pages[:count]})
		pages = pages[count:]
	}
	return list, nil
}

// pagesFor is the number of directories that a stated shape takes from page on, or 0 if it does not fit.
func (c *chain) pagesFor(n notes, page int) int64 {
	l := c.links[page]
	switch {
	case n.Shape == nil || l.err != nil || product(n.Shape)%l.samples() != 0:
		return 0
	case n.Truncated:
		return 1
	}
	return product(n.Shape) / l.samples()
}

// areFrames reports whether the series are one stack that was written a page at a time.
func (c *chain) areFrames(list []series) bool {
	first := list[0]
	return !slices.ContainsFunc(list, func(s series) bool {
		return len(s.pages) > 1 || s.Truncated || s.name() != first.name() ||
			c.links[s.pages[0]].geometry != c.links[first.pages[0]].geometry
	})
}

// choose finds a series by its name or its number. After a "#", a number is not taken for a name.
func choose(titles []title, member string) (int, error) {
	if member == "" && len(titles) == 1 {
		return 0, nil
	}
	if member == "" {
		return 0, fmt.Errorf(`it holds %d series; choose one with member = "name" or member = "0", or %s: %s`,
			len(titles), takePages, listTitles(titles))
	}
	var found []int
	for i, t := range titles {
		number := strconv.Itoa(i)
		if member == "#"+number {
			return i, nil
		}
		if member == number || member == t.name {
			found = append(found, i)
		}
	}
	switch len(found) {
	case 0:
		return 0, fmt.Errorf("it has no series %q; it holds %s", member, listTitles(titles))
	case 1:
		return found[0], nil
	}
	return 0, fmt.Errorf(`member = %q fits several series; give the number as in member = "#%d": %s`, member, found[0], listTitles(titles))
}

func listTitles(titles []title) string {
	const maxListed = 20
	var items []string
	for i, t := range titles[:min(len(titles), maxListed)] {
		item := fmt.Sprint("#", i)
		if t.name != "" {
			item += fmt.Sprintf(" %.80q", t.name)
		}
		if t.remark != "" {
			item += " (" + t.remark + ")"
		}
		items = append(items, item)
	}
	if len(titles) > maxListed {
		items = append(items, "…")
	}
	return strings.Join(items, ", ")
}
