package examples_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"clbatch/internal/testkit"
)

// The run is short because the model is chaotic: over a long one, rounding would grow without bound.
const (
	size, steps = 48, 90
	side        = 2 * size // of a picture
)

func TestReactionDiffusion(t *testing.T) {
	p := example(testkit.New(t), "reaction-diffusion")
	p.Run("", "--set", fmt.Sprint("size=", size), "--set", fmt.Sprint("steps=", steps)).Ends(testkit.Counts{Done: 7})
	poster, shape := testkit.Load[uint8](p, "results/poster/poster.png")
	if !slices.Equal(shape, []int64{2 * side, 3 * side, 3}) {
		t.Fatalf("the poster has shape %v", shape)
	}
	for i, c := range []struct {
		name            string
		feed, kill, hue float64
	}{
		{"coral", 0.0545, 0.062, 0}, {"mitosis", 0.030, 0.062, 0.30}, {"maze", 0.029, 0.057, 0.55},
		{"chaos", 0.018, 0.051, 0.72}, {"holes", 0.039, 0.058, 0.42}, {"worms", 0.046, 0.063, 0.86},
	} {
		u, v := seed()
		for shot := 1; shot <= 3; shot++ {
			for range steps / 3 {
				u, v = react(u, v, c.feed, c.kill)
			}
			looksLike(p, fmt.Sprintf("results/grow/%s/%03d.png", c.name, shot), paint(v, c.hue))
		}
		near(p, "results/grow/"+c.name+".npy", slices.Concat(u, v), 2e-4, 2, size, size)

		var tile []uint8
		for y := range side {
			tile = append(tile, poster[((i/3*side+y)*3+i%3)*side*3:][:side*3]...)
		}
		testkit.Holds(p, "results/grow/"+c.name+".png", tile...)
		testkit.Holds(p, "results/grow/"+c.name+"/003.png", tile...)
	}
}

func looksLike(p *testkit.Project, name string, want []float64) {
	p.T.Helper()
	got, _ := testkit.Load[uint8](p, name)
	if !slices.EqualFunc(got, want, func(g uint8, w float64) bool { return math.Abs(float64(g)-w) <= 1.5 }) {
		p.T.Fatalf("%s differs from the reference", name)
	}
}

type plane []float64

func (p plane) at(x, y int) float64 { return p[(y+size)%size*size+(x+size)%size] }

func (p plane) laplacian(x, y int) (sum float64) {
	for i, weight := range []float64{0.05, 0.2, 0.05, 0.2, -1, 0.2, 0.05, 0.2, 0.05} {
		sum += weight * p.at(x+i%3-1, y+i/3-1)
	}
	return sum
}

// enlarged is a pixel of the plane at twice its size.
func (p plane) enlarged(x, y int) float64 {
	left, right, top, bottom := x>>1, (x+1)>>1, y>>1, (y+1)>>1
	return (p.at(left, top) + p.at(right, top) + p.at(left, bottom) + p.at(right, bottom)) / 4
}

func seed() (u, v plane) {
	u, v = slices.Repeat(plane{1}, size*size), make(plane, size*size)
	for n, drop := range [][2]int{{8, 3}, {12, 5}, {13, 9}, {10, 13}, {6, 12}, {3, 9}, {4, 5}} {
		for i := range u {
			if x, y := i%size-drop[0]*size/16, i/size-drop[1]*size/16; x*x+y*y < 12+4*n {
				u[i], v[i] = 0.5, 0.3
			}
		}
	}
	return u, v
}

func react(u, v plane, feed, kill float64) (nextU, nextV plane) {
	for i := range u {
		eaten := u[i] * v[i] * v[i]
		nextU = append(nextU, u[i]+u.laplacian(i%size, i/size)-eaten+feed*(1-u[i]))
		nextV = append(nextV, v[i]+v.laplacian(i%size, i/size)/2+eaten-(feed+kill)*v[i])
	}
	return nextU, nextV
}

func paint(v plane, hue float64) (picture []float64) {
	for i := range side * side {
		x, y := i%side, i/side
		level := min(v.enlarged(x, y)/0.36, 1)
		height := level * level * (3 - 2*level)
		dx, dy := v.enlarged(x+2, y)-v.enlarged(x-2, y), v.enlarged(x, y+2)-v.enlarged(x, y-2)
		light := max(0, (0.4*dx+0.5*dy+0.768*0.16)/math.Sqrt(dx*dx+dy*dy+0.16*0.16))
		for channel, ground := range []float64{0.03, 0.04, 0.10} {
			tint := 0.55 + 0.45*math.Cos(2*math.Pi*(hue+(height-0.6)/4-float64(channel)/3))
			colour := (ground+(tint-ground)*height)*(0.35+0.85*light) + 0.6*height*math.Pow(light, 24)
			picture = append(picture, 255*min(colour, 1))
		}
	}
	return picture
}
