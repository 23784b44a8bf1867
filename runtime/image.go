package runtime

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/texture"
	"github.com/pumice-gpu/pumice/hw/tiling"
	"github.com/pumice-gpu/pumice/internal/imagedesc"
)

// An ImageConfig describes an image.
type ImageConfig struct {
	Geometry tiling.Geometry
	Format   texture.Format
	// The size in texels. Slices is a depth or a number of layers. Those that the geometry lacks may be left zero.
	Width, Height, Slices int
	// Linear asks for plain rows instead of the chip's own arrangement, RowPitch bytes apart if that is set.
	Linear   bool
	RowPitch int
	// Swizzle3D lets a 3D image's blocks span several slices, as HSA_IMAGE_ENABLE_3D_SWIZZLE_DEBUG=1 does for
	// all images. Only the layout changes.
	Swizzle3D bool
}

// ImageCapability says how the agent's kernels can use images of a format. It is zero if they cannot.
// [tiling.Geometry.MaxExtent] gives the limits of size.
func (a *Agent) ImageCapability(f texture.Format, g tiling.Geometry) texture.Capability {
	if _, err := tiling.Lookup(a.gpu.Target); err != nil {
		return 0
	}
	return f.Capability(g)
}

// ImageLayout gives the size and alignment of an image's memory, and the place of each texel in it.
func (a *Agent) ImageLayout(config ImageConfig) (*tiling.Layout, error) {
	chip, err := tiling.Lookup(a.gpu.Target)
	if err != nil {
		return nil, err
	}
	if err := config.Format.Check(config.Geometry); err != nil {
		return nil, err
	}
	extent, limit := tiling.Extent{Width: config.Width, Height: config.Height, Slices: config.Slices}, config.Geometry.MaxExtent()
	if extent.Height == 0 && limit.Height == 1 {
		extent.Height = 1
	}
	if extent.Slices == 0 && limit.Slices == 1 {
		extent.Slices = 1
	}
	return chip.Layout(tiling.Spec{
		Geometry: config.Geometry, ElemBytes: config.Format.Bytes(), Extent: extent,
		Linear: config.Linear, RowPitch: config.RowPitch, Swizzle3D: config.Swizzle3D || os.Getenv(tiling.Swizzle3DVariable) == "1",
	})
}

// An Image is memory that an agent's kernels reach through the texture unit.
type Image struct {
	layout *tiling.Layout
	format texture.Format
	data   hw.Addr
	memory *Memory // that holds the data
	owned  bool
	object *Memory
}

// NewImage allocates an image in the agent's own memory. Its first texels are unspecified.
func (a *Agent) NewImage(config ImageConfig) (*Image, error) {
	layout, err := a.ImageLayout(config)
	if err != nil {
		return nil, err
	}
	memory, err := a.Alloc(DeviceCoarse, layout.Size+layout.Alignment-min(layout.Alignment, hw.PageSize))
	if err != nil {
		return nil, err
	}
	im, err := a.adoptImage(&Image{
		layout: layout, format: config.Format, memory: memory, owned: true,
		data: hw.Addr(roundUp(uint64(memory.Addr()), layout.Alignment)),
	})
	if err != nil {
		return nil, errors.Join(err, memory.Close())
	}
	return im, nil
}

// NewImageAt makes an image of memory that the caller has allocated, with the size and alignment that
// [Agent.ImageLayout] gives. Closing the image leaves the memory alone.
func (a *Agent) NewImageAt(config ImageConfig, data hw.Addr) (*Image, error) {
	layout, err := a.ImageLayout(config)
	if err != nil {
		return nil, err
	}
	memory := a.rt.Lookup(data)
	switch {
	case memory == nil || !memory.Allows(a):
		return nil, invalid("%v has no access to memory at %v", a, data)
	case layout.Size > memory.Size()-uint64(data-memory.Addr()):
		return nil, invalid("the image needs %d bytes, and the memory at %v ends after %d", layout.Size, data, memory.Size()-uint64(data-memory.Addr()))
	}
	return a.adoptImage(&Image{layout: layout, format: config.Format, memory: memory, data: data})
}

func (a *Agent) adoptImage(im *Image) (*Image, error) {
	object, err := im.describe(a, im.format)
	if err == nil {
		im.object, err = publishObject(a, object)
	}
	if err != nil {
		return nil, err
	}
	return im, nil
}

// describe makes a descriptor of the image's memory, in any format of the same size.
func (im *Image) describe(a *Agent, f texture.Format) (imagedesc.ImageObject, error) {
	chip, err := tiling.Lookup(a.gpu.Target)
	if err != nil {
		return imagedesc.ImageObject{}, err
	}
	return imagedesc.NewImage(chip, im.data, im.layout, f)
}

// publishObject puts a descriptor where kernels can load it.
func publishObject[T imagedesc.ImageObject | imagedesc.SamplerWords](a *Agent, object T) (*Memory, error) {
	memory, err := a.Alloc(HostCoarse, uint64(binary.Size(object)))
	if err != nil {
		return nil, err
	}
	return memory, memory.Access(func(host []byte) { _, _ = binary.Encode(host, binary.LittleEndian, object) })
}

// Addr is the value of a kernel's image argument, and of HIP's surface object.
func (im *Image) Addr() hw.Addr { return im.object.Addr() }

// Object is the dwords that lie at [Image.Addr]: a descriptor, and what AMD's device library answers queries from.
func (im *Image) Object() (words [12]uint32) {
	o, _ := im.describe(im.Agent(), im.format) // it has worked before
	n := copy(words[:], o.Descriptor[:])
	words[n], words[n+1], words[n+2] = o.Type, o.Order, o.Width
	return words
}

// Data is where the image's bytes start.
func (im *Image) Data() hw.Addr { return im.data }

// Layout is the place of each texel, from [Image.Data].
func (im *Image) Layout() *tiling.Layout { return im.layout }

// Format is what each texel holds.
func (im *Image) Format() texture.Format { return im.format }

// Agent is the GPU that the image is laid out for.
func (im *Image) Agent() *Agent { return im.object.agent }

// Whole is the region of all texels.
func (im *Image) Whole() Region { return Region{Extent: im.layout.Extent} }

// Close frees the image, once all work that is queued now is done.
func (im *Image) Close() error {
	if err := im.object.Close(); err != nil {
		return renameClosed("image", err)
	}
	if im.owned {
		return im.memory.Close()
	}
	return nil
}

func renameClosed(what string, err error) error {
	if errors.Is(err, errMemoryClosed) {
		return fmt.Errorf("the %s is %w", what, hw.ErrClosed)
	}
	return err
}

// A Sampler is a [texture.Sampler] that kernels can use.
type Sampler struct{ object *Memory }

// NewSampler makes a sampler for the agent.
func (a *Agent) NewSampler(s texture.Sampler) (*Sampler, error) {
	if _, err := tiling.Lookup(a.gpu.Target); err != nil {
		return nil, err
	}
	words, err := imagedesc.NewSampler(a.gpu.Target, s)
	if err != nil {
		return nil, err
	}
	object, err := publishObject(a, words)
	if err != nil {
		return nil, err
	}
	return &Sampler{object}, nil
}

// Addr is the value of a kernel's sampler argument.
func (s *Sampler) Addr() hw.Addr { return s.object.Addr() }

// Close frees the sampler, once all work that is queued now is done.
func (s *Sampler) Close() error { return renameClosed("sampler", s.object.Close()) }
