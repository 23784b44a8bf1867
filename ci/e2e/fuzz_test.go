//go:build linux && (amd64 || arm64)

package e2e

import (
	"bytes"
	"io"
	"log/slog"
	"os"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
	served "github.com/pumice-gpu/pumice/hw/emu/serve"
	"github.com/pumice-gpu/pumice/internal/kfd"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

// FuzzIoctls serves a copy of itself, which turns its input into requests. The server is in this process, so that
// the fuzzer sees its coverage.
func FuzzIoctls(f *testing.F) {
	if isClient() {
		require.DirExists(f, "/sys/devices/pumice", "these requests must never reach a real driver")
		script, err := io.ReadAll(os.Stdin)
		require.NoError(f, err)
		f.Add(script)
		f.Fuzz(sendRequests)
		return
	}
	if output, err := serveScript(f, nil); err != nil && output == "" {
		testenv.Missing(f, "%v", err)
	}
	var each []byte
	for number := range byte(0x80) {
		each = append(append(each, number), bytes.Repeat([]byte{number % 20, 0}, (scriptedRequest(number).Size()+7)/8)...)
	}
	f.Add(each)
	f.Fuzz(func(t *testing.T, script []byte) {
		output, err := serveScript(t, script)
		require.NoError(t, err, output)
	})
}

func serveScript(tb testing.TB, script []byte) (output string, err error) {
	machine, err := emu.New(emu.Config{
		GPU: "gfx90a", CUs: 4, VRAM: 256 << 20, Threads: 1, FreeRunning: true, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(tb, err)
	defer machine.Close()
	var printed bytes.Buffer
	cmd := command(tb, os.Args[0], "-test.run=^FuzzIoctls$/^seed#0$")
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(cmd.Env, servedVariable+"=1"), bytes.NewReader(script), &printed, &printed
	err = served.Run(tb.Context(), machine, cmd, served.Config{Diagnostics: io.Discard})
	return printed.String(), err
}

func scriptedRequest(number byte) kfd.Request {
	const kfdRequests = 0x28
	if number &= 0x7f; number < kfdRequests {
		return (kfd.TypeKFD<<8 | kfd.Request(number)).Canonical()
	}
	return (kfd.TypeDRM<<8 | kfd.Request(number-kfdRequests)).Canonical()
}

// sendRequests reads a byte for each request, and two for each word of its argument. They pick among plausible
// words, which answers join, so that no pointer leads into this program's own memory.
func sendRequests(t *testing.T, script []byte) {
	c := newRawClient(t)
	words := []uint64{
		0, 1, 2, 3, 4, 7, 100, hw.PageSize, 1 << 31, 1<<32 - 1, 1 << 47, 1 << 63, 1<<64 - 1, 1<<64 - hw.PageSize,
		uint64(c.gpu), uint64(kfd.AllocGTT | kfd.AllocWritable), uint64(kfd.AllocVRAM | kfd.AllocWritable), uint64(c.render.Fd()),
		uint64(c.point(kfd.Bytes(&c.gpu))), uint64(c.mapped(0x100000).Handle), 0x100000,
	}
	next := func() byte {
		if len(script) == 0 {
			return 0
		}
		b := script[0]
		script = script[1:]
		return b
	}
	for len(script) > 0 {
		var args [64]uint64
		request, file := scriptedRequest(next()), c.kfd
		used := args[:(request.Size()+7)/8]
		for i := range used {
			used[i] = words[int(next())%len(words)]
			if high := int(next()); high != 0 {
				used[i] = used[i]&(1<<32-1) | words[high%len(words)]<<32
			}
		}
		if request.Type() == kfd.TypeDRM {
			file = c.render
		}
		if request == kfd.WaitEvents {
			(*kfd.WaitEventsArgs)(unsafe.Pointer(&args)).Milliseconds = 0
		}
		sent := args
		if ioctl(file, request, &args) == nil && request != kfd.GetClockCounters {
			for i, word := range used {
				if word != sent[i] && !slices.Contains(words, word) {
					words = append(words, word)
				}
			}
		}
	}
	require.NoError(t, ioctl(c.kfd, kfd.GetVersion, new(kfd.GetVersionArgs)))
}
