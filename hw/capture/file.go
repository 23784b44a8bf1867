package capture

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/atomicfile"
	"github.com/pumice-gpu/pumice/internal/hostlimit"
)

// A file is the magic, the version as 4 little-endian bytes, a zstd frame, and the SHA-256 of all before.
// The frame holds pieces, each with its length in 8 bytes before it: the Dispatch as JSON without its byte
// slices, and then those in the order of [Dispatch.blobs].
const (
	magic      = "PUMICE\x00C"
	headerSize = len(magic) + 4

	// Version is that of the files that this package writes, and the newest that it reads.
	Version = 1
	// MaxSize is the limit of a file, and of its contents.
	MaxSize = 16 << 30

	maxJSONSize = 256 << 20
)

// Why a file is refused.
var (
	ErrFormat = errors.New("not a usable capture")
	ErrNewer  = errors.New("the capture is from a newer version of pumice")
)

// blobs lists the byte slices.
func (d *Dispatch) blobs() (all []*[]byte) {
	for i := range d.Regions {
		for _, extents := range [][]Extent{d.Regions[i].Inputs, d.Regions[i].Outputs} {
			for j := range extents {
				all = append(all, &extents[j].Data)
			}
		}
	}
	for i := range d.Code {
		all = append(all, &d.Code[i].ELF)
	}
	return all
}

// WriteFile writes a capture so that a failure leaves an existing file as it was.
func WriteFile(path string, d *Dispatch) error {
	return atomicfile.Stream(path, func(w *bufio.Writer) error { return Write(w, d) })
}

// Write encodes a capture. Nothing else may use d meanwhile.
func Write(w io.Writer, d *Dispatch) error {
	pieces, total := [][]byte{nil}, 0
	for _, blob := range d.blobs() {
		pieces, total = append(pieces, *blob), total+len(*blob)
		*blob = nil
	}
	var err error
	pieces[0], err = json.Marshal(d)
	for i, blob := range d.blobs() {
		*blob = pieces[1+i]
	}
	if err != nil {
		return err
	}
	if len(pieces[0]) > maxJSONSize || total > MaxSize-maxJSONSize {
		return fmt.Errorf("the dispatch uses %d bytes, and a capture holds at most %d", total+len(pieces[0]), MaxSize)
	}

	sum := sha256.New()
	summed := io.MultiWriter(w, sum)
	if _, err := summed.Write(binary.LittleEndian.AppendUint32([]byte(magic), Version)); err != nil {
		return err
	}
	frame, err := zstd.NewWriter(summed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false))
	if err != nil {
		return err
	}
	for _, piece := range pieces {
		// Close reports a failure of these.
		_, _ = frame.Write(binary.LittleEndian.AppendUint64(nil, uint64(len(piece))))
		_, _ = frame.Write(piece)
	}
	if err := frame.Close(); err != nil {
		return err
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

// ReadFile is [Parse] for a file, which its errors name.
func ReadFile(path string) (*Dispatch, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	data, err := readAll(file)
	if err != nil {
		return nil, err
	}
	d, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	return d, nil
}

// readAll reads little of a file that is no capture.
func readAll(file *os.File) ([]byte, error) {
	var data bytes.Buffer
	if _, err := data.ReadFrom(io.LimitReader(file, int64(headerSize))); err != nil || checkHeader(data.Bytes()) != nil {
		return data.Bytes(), err
	}
	if info, err := file.Stat(); err == nil && info.Size() <= MaxSize {
		if err := hostlimit.Check(uint64(info.Size())); err != nil {
			return nil, fmt.Errorf("%q: %w", file.Name(), err)
		}
		data.Grow(int(info.Size()) + bytes.MinRead)
	}
	_, err := data.ReadFrom(io.LimitReader(file, MaxSize))
	return data.Bytes(), err
}

func checkHeader(data []byte) error {
	if len(data) < headerSize || string(data[:len(magic)]) != magic {
		return fmt.Errorf("%w: it does not begin as one; --capture makes them", ErrFormat)
	}
	if version := binary.LittleEndian.Uint32(data[len(magic):]); version > Version {
		return fmt.Errorf("%w: its format is %d, and this one reads up to %d", ErrNewer, version, Version)
	}
	return nil
}

// Parse decodes a capture. Its errors wrap [ErrFormat] or [ErrNewer], or [hw.ErrOutOfMemory] if the host could not replay it.
func Parse(data []byte) (*Dispatch, error) {
	if err := checkHeader(data); err != nil {
		return nil, err
	}
	end := len(data) - sha256.Size
	if end < headerSize || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return nil, fmt.Errorf("%w: it is damaged or cut short, since its checksum is wrong", ErrFormat)
	}
	frame, err := zstd.NewReader(bytes.NewReader(data[headerSize:end]), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(64<<20))
	if err != nil {
		return nil, err
	}
	defer frame.Close()
	d, err := decode(frame, uint64(len(data)))
	if err != nil && !errors.Is(err, hw.ErrOutOfMemory) {
		return nil, fmt.Errorf("%w: %w", ErrFormat, err)
	}
	return d, err
}

func decode(r io.Reader, fileSize uint64) (*Dispatch, error) {
	text, err := readPiece(r, maxJSONSize)
	if err != nil {
		return nil, err
	}
	d := new(Dispatch)
	if err := json.Unmarshal(text, d); err != nil {
		return nil, err
	}
	const step = 16 << 20
	var held uint64
	for _, blob := range d.blobs() {
		if *blob, err = readPiece(r, MaxSize-held); err != nil {
			return nil, err
		}
		if size := uint64(len(*blob)); (held+size)/step != held/step {
			// A replay holds the inputs a second time, in the GPU's memory.
			if err := hostlimit.CheckGrowth(fileSize+2*(held+size), step); err != nil {
				return nil, err
			}
		}
		held += uint64(len(*blob))
	}
	if err := d.check(); err != nil {
		return nil, err
	}
	return d, nil
}

// readPiece grows its buffer only as data arrives.
func readPiece(r io.Reader, limit uint64) ([]byte, error) {
	var size uint64
	if err := binary.Read(r, binary.LittleEndian, &size); err != nil {
		return nil, err
	}
	if size > limit {
		return nil, fmt.Errorf("a piece of %d bytes is past the limit of %d", size, limit)
	}
	const small = 1 << 20
	if size <= small {
		piece := make([]byte, size)
		_, err := io.ReadFull(r, piece)
		return piece, err
	}
	if err := hostlimit.Check(2 * size); err != nil {
		return nil, err
	}
	piece := bytes.NewBuffer(make([]byte, 0, small))
	_, err := io.CopyN(piece, r, int64(size))
	return piece.Bytes(), err
}

// check makes sure that regions are apart, and hold their extents.
func (d *Dispatch) check() error {
	const addressLimit = 1 << 47
	var next hw.Addr
	for i := range d.Regions {
		r := &d.Regions[i]
		if r.Addr < next || r.Addr >= addressLimit || r.Addr%hw.PageSize != 0 || r.Size == 0 || r.Size > addressLimit-uint64(r.Addr) {
			return fmt.Errorf("a region of %d bytes cannot lie at %v", r.Size, r.Addr)
		}
		next = r.Addr + hw.Addr(r.Size)
		for _, extents := range [][]Extent{r.Inputs, r.Outputs} {
			from := r.Addr
			for _, e := range extents {
				if e.Addr < from || e.Addr > next || e.End() > next {
					return fmt.Errorf("%d bytes at %v are out of place in their region", len(e.Data), e.Addr)
				}
				from = e.End()
			}
		}
	}
	return nil
}
