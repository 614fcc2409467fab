package tiff

import (
	"bytes"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
)

// omeDocument is the part of OME-XML that says where the planes are.
type omeDocument struct {
	UUID       string `xml:",attr"` // of this file
	BinaryOnly *struct {
		MetadataFile string `xml:",attr"`
	}
	Images []omeImage `xml:"Image"`

	digest [sha256.Size]byte
}

type omeImage struct {
	Name   string `xml:",attr"`
	Pixels omePixels
}

type omePixels struct {
	DimensionOrder                    string `xml:",attr"`
	SizeX, SizeY, SizeZ, SizeC, SizeT int64  `xml:",attr"`
	Channel                           []struct {
		SamplesPerPixel int64 `xml:",attr"`
	}
	TiffData []tiffData
}

// tiffData gives a run of planes to a run of pages. NumPlanes is the older name of PlaneCount.
type tiffData struct {
	IFD, PlaneCount, NumPlanes *int64  `xml:",attr"`
	FirstZ, FirstC, FirstT     int64   `xml:",attr"`
	File                       omeFile `xml:"UUID"`
}

// omeFile names the file that holds some planes. The zero value is this one.
type omeFile struct {
	UUID     string `xml:",chardata"`
	FileName string `xml:",attr"`
}

// lastOME saves parsing megabytes again for each task that takes a slice of one file.
var lastOME atomic.Pointer[omeDocument]

// readOME gives nil for a file that is no OME-TIFF. The document is shared, and must not be changed.
func (c *chain) readOME() (*omeDocument, error) {
	texts, err := c.descriptions(0)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(texts, isOME)
	if i < 0 {
		return nil, nil
	}
	doc := &omeDocument{digest: sha256.Sum256(texts[i])}
	if last := lastOME.Load(); last != nil && last.digest == doc.digest {
		return last, nil
	}
	if err := xmlDecoder(texts[i]).Decode(doc); err != nil {
		return nil, fmt.Errorf("the order of its planes is unknown, since its OME-XML is damaged: %w; %s", err, takePages)
	}
	for _, image := range doc.Images {
		for i := range image.Pixels.TiffData {
			file := &image.Pixels.TiffData[i].File
			file.UUID = strings.TrimSpace(file.UUID)
		}
	}
	lastOME.Store(doc)
	return doc, nil
}

func isOME(text []byte) bool {
	if !bytes.Contains(text, []byte("OME")) {
		return false
	}
	d := xmlDecoder(text)
	for {
		token, err := d.Token()
		if err != nil {
			return false
		}
		if root, ok := token.(xml.StartElement); ok {
			return root.Name.Local == "OME"
		}
	}
}

// xmlDecoder takes any text for UTF-8, as OME-TIFF demands. A stray "µ" in Latin-1 is common, and harmless.
func xmlDecoder(text []byte) *xml.Decoder {
	d := xml.NewDecoder(bytes.NewReader(bytes.ToValidUTF8(text, []byte("?"))))
	d.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	return d
}
