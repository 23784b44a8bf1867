package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/tiling"
)

type imageOptions struct {
	gpu, geometry, size, mode string
	spec                      tiling.Spec
	json                      bool
	tile, untile, output, png string
	slice                     int
}

func imageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "image --gpu NAME --geometry G --elem-bytes N --size W,H,S [flags] [X,Y,Z...]",
		Short: "show where a GPU keeps an image's texels",
		Long: "Prints the swizzle mode, size and alignment that ROCm gives an image, and the byte offset of each texel\n" +
			"X,Y,Z. An array's layer is Z. It can also draw the layout, and convert a raw dump to or from plain rows.",
	}
	var o imageOptions
	flags := cmd.Flags()
	flags.StringVar(&o.gpu, "gpu", "", "a target or product with images: gfx906, gfx1030, gfx1100 or gfx1201 (PUMICE_GPU)")
	flags.StringVar(&o.geometry, "geometry", "2D", "1D, 2D, 3D, 1DA or 2DA for an array, or 1DB for a buffer")
	flags.IntVar(&o.spec.ElemBytes, "elem-bytes", 4, "the size of a texel: 1, 2, 4, 8 or 16")
	flags.StringVar(&o.size, "size", "", "`W,H,S`: width, height, and depth or number of layers")
	flags.BoolVar(&o.spec.Linear, "linear", false, "plain rows, not the chip's own arrangement")
	flags.IntVar(&o.spec.RowPitch, "row-pitch", 0, "the `bytes` from one row of a linear image to the next")
	flags.BoolVar(&o.spec.Swizzle3D, "swizzle3d", false, "let a 3D image's blocks span slices ("+tiling.Swizzle3DVariable+"=1)")
	flags.StringVar(&o.mode, "mode", "", "use this swizzle mode, by number or name, instead of choosing one")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	flags.StringVar(&o.tile, "tile", "", "read packed rows from this `file`, and write them in the layout")
	flags.StringVar(&o.untile, "untile", "", "read a dump of the image's memory from this `file`, and write packed rows")
	flags.StringVarP(&o.output, "output", "o", "", "the `file` that --tile or --untile writes")
	flags.StringVar(&o.png, "png", "", "draw the order of texels in memory, or with --untile the pixels, in this `file`")
	flags.IntVar(&o.slice, "slice", 0, "the slice that --png draws")
	cmd.RunE = interruptibly(func(_ context.Context, con console, args []string) error { return o.run(con, args) })
	return cmd
}

type imageReport struct {
	Version   int         `json:"version"`
	Target    string      `json:"target"`
	Mode      tiling.Mode `json:"mode"`
	ModeName  string      `json:"mode_name"`
	Size      uint64      `json:"size"`
	Alignment uint64      `json:"alignment"`
	Pitch     int         `json:"pitch"`
	Height    int         `json:"padded_height"`
	Slices    int         `json:"padded_slices"`
	SliceSize uint64      `json:"slice_size"`
	RowStride int         `json:"row_stride"`
	Block     [3]int      `json:"block"`
	Offsets   []uint64    `json:"offsets"`
}

func (o *imageOptions) run(con console, args []string) error {
	chip, err := imageChip(cmp.Or(o.gpu, os.Getenv("PUMICE_GPU")))
	if err != nil {
		return err
	}
	l, err := o.layout(chip)
	if errors.Is(err, hw.ErrInvalid) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	report := imageReport{
		1, chip.Target.String(), l.Mode, chip.ModeName(l.Mode), l.Size, l.Alignment, l.Padded.Width, l.Padded.Height, l.Padded.Slices,
		l.SliceSize, l.RowStride(), [3]int{l.Block.Width, l.Block.Height, l.Block.Slices}, []uint64{},
	}
	for _, arg := range args {
		at, err := parseTriple("texel", arg, 0)
		if err != nil {
			return err
		}
		if !l.Contains(at[0], at[1], at[2]) {
			return usagef("texel %s lies outside the image, whose last is %d,%d,%d", arg, l.Width-1, l.Height-1, l.Slices-1)
		}
		report.Offsets = append(report.Offsets, l.Offset(at[0], at[1], at[2]))
	}
	if err := o.writeFiles(l); err != nil {
		return err
	}
	if chip.Assumed && l.Mode != tiling.Linear {
		fmt.Fprintf(con.err, "pumice image: the order within a block is the emulator's; a real %v may differ\n", chip.Target)
	}
	if o.json {
		return writeJSON(con.out, report)
	}
	return report.print(con.out, l, args)
}

func (r *imageReport) print(w io.Writer, l *tiling.Layout, texels []string) error {
	text := fmt.Appendf(nil, "mode       %d (%s)\nsize       %d bytes\nalignment  %d bytes\npadded to  %v\n",
		r.Mode, r.ModeName, r.Size, r.Alignment, l.Padded)
	if l.Mode == tiling.Linear {
		text = fmt.Appendf(text, "row        %d bytes\nslice      %d bytes\n", r.RowStride, r.SliceSize)
	} else {
		text = fmt.Appendf(text, "block      %v\n", l.Block)
	}
	for i, offset := range r.Offsets {
		text = fmt.Appendf(text, "texel %s at %d (%#[2]x)\n", texels[i], offset)
	}
	_, err := w.Write(text)
	return err
}

func imageChip(gpu string) (tiling.Chip, error) {
	if gpu == "" {
		return tiling.Chip{}, usagef("the default GPU, gfx942, has no images; give --gpu gfx906, gfx1030, gfx1100 or gfx1201")
	}
	name, _, _ := strings.Cut(gpu, ":")
	product, err := emu.FindProduct(name)
	if err != nil {
		return tiling.Chip{}, usageError{err}
	}
	return tiling.Lookup(product.GPU.Target)
}

func (o *imageOptions) layout(chip tiling.Chip) (_ *tiling.Layout, err error) {
	spec := o.spec
	if spec.Geometry, err = nameUpTo("geometry", tiling.Buffer)(o.geometry); err != nil {
		return nil, err
	}
	size, err := parseTriple("--size", o.size, 1)
	if err != nil {
		return nil, err
	}
	spec.Extent = tiling.Extent{Width: size[0], Height: size[1], Slices: size[2]}
	spec.Swizzle3D = spec.Swizzle3D || os.Getenv(tiling.Swizzle3DVariable) == "1"
	if o.mode == "" {
		return chip.Layout(spec)
	}
	var known []string
	for _, mode := range chip.Modes() {
		switch {
		case o.mode != strconv.Itoa(int(mode)) && !strings.EqualFold(o.mode, chip.ModeName(mode)):
			known = append(known, fmt.Sprintf("%d (%s)", mode, chip.ModeName(mode)))
		case spec.Linear && mode != tiling.Linear:
			return nil, usagef("--linear contradicts --mode %s", o.mode)
		default:
			return chip.LayoutIn(mode, spec)
		}
	}
	return nil, usagef("--mode %s is not among the known modes of %v: %s", o.mode, chip.Target, strings.Join(known, ", "))
}

// parseTriple reads up to three numbers, such as 640,480 or 640x480x2. Those left out have a given value.
func parseTriple(what, text string, rest int) ([3]int, error) {
	values := [3]int{rest, rest, rest}
	fields := strings.Split(strings.NewReplacer("x", ",", "X", ",").Replace(text), ",")
	for i, field := range fields {
		n, err := strconv.Atoi(strings.TrimSpace(field))
		if err != nil || i >= len(values) {
			return values, usagef("%s needs one to three decimal numbers with commas between them, not %q", what, text)
		}
		values[i] = n
	}
	return values, nil
}
