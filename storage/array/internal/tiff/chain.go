package tiff

import (
	"errors"
	"fmt"
	"slices"
)

// A link is what is kept of one directory of the file's chain.
type link struct {
	geometry
	at      int64
	run     int64 // see page.run
	marked  bool  // as a thumbnail or a mask
	mask    bool  // by its photometric interpretation
	subIFDs bool
	err     error // why it cannot be read, which matters only if it is wanted
}

// A chain is all directories of a file. A page is known by its index in links.
type chain struct {
	*file
	links []link
	first int // the first page that is not marked
}

func readChain(f *file, at int64) (*chain, error) {
	c := &chain{file: f}
	seen := map[int64]bool{}
	var segments int64
	for at != 0 {
		if seen[at] {
			return nil, errors.New("it is damaged: its pages form a loop")
		}
		if len(c.links) == maxPages {
			return nil, fmt.Errorf("it has more pages than the limit of %d", maxPages)
		}
		seen[at] = true
		d, err := f.directory(at)
		if err != nil {
			return nil, err
		}
		l := link{at: at, marked: d.marked(), subIFDs: d.has(tagSubIFDs)}
		p, err := d.page()
		if err == nil {
			segments += p.segments()
			if segments > f.size {
				return nil, errors.New("it is damaged: it claims more strips or tiles than it has bytes")
			}
			l.geometry = p.geometry
			l.run = p.run()
			l.mask = d.get(tagPhotometric, photometricGray) == photometricMask
			err = d.err
		}
		if err != nil {
			l.err = fmt.Errorf("page %d: %w", len(c.links)+1, err)
		}
		c.links = append(c.links, l)
		at = d.next
	}
	c.first = slices.IndexFunc(c.links, unmarked)
	if c.first < 0 {
		return nil, errors.New("it has no pages, or only thumbnails")
	}
	return c, nil
}

func (d *directory) marked() bool {
	const thumbnailOrMask = 1 | 4
	return d.get(tagSubfileType, 0)&thumbnailOrMask != 0
}

func unmarked(l link) bool { return !l.marked }

// isPicture is false for thumbnails and masks. A page like the first is neither, whatever its mark:
// some programs put the page's number in that tag.
func (c *chain) isPicture(l link) bool {
	return !l.marked || l.geometry == c.links[c.first].geometry && !l.mask
}

func (c *chain) pagesWhere(wanted func(link) bool) (pages []int) {
	for i, l := range c.links {
		if wanted(l) {
			pages = append(pages, i)
		}
	}
	return pages
}

// checkSubIFDs refuses a page that has more than smaller copies of itself hanging from it.
func (c *chain) checkSubIFDs(page int) error {
	l := c.links[page]
	if !l.subIFDs {
		return nil
	}
	d, err := c.directory(l.at)
	if err != nil {
		return err
	}
	for _, at := range d.list(tagSubIFDs, min(d.fields[tagSubIFDs].count, maxFields)) {
		sub, err := c.directory(at)
		if err != nil {
			continue // programs that rewrite a file often leave these offsets dangling
		}
		if !sub.marked() && sub.get(tagWidth, 0) >= l.width && sub.get(tagHeight, 0) >= l.height {
			return fmt.Errorf("page %d has further pictures of full size in SubIFDs, which cannot be read; save them as pages, or %s",
				page+1, takePages)
		}
	}
	return nil
}
