package isa

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/isa/internal/layout"
	"github.com/pumice-gpu/pumice/internal/isa/internal/llvm"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

func randomImageInstruction(r *rand.Rand, t *Target, format *layout.Format, number uint32) layout.Words {
	w, f := format.Blank(number), (&encoded{gen: t.Gen, format: format}).imageFields()
	for _, b := range []layout.Bits{
		f.Fields[layout.GLC], f.Fields[layout.SLC], f.Fields[layout.DLC], f.Fields[layout.TFE], f.Fields[layout.Acc],
		f.Fields[layout.Scope], f.Fields[layout.Hint], f.da, f.unorm, f.a16, f.d16, f.lwe, f.r128, format.Fields[layout.ExtraWords],
	} {
		b.Set(&w, r.Uint32()*(r.Uint32N(4)/3))
	}
	f.dim.Set(&w, r.Uint32())
	f.mask.Set(&w, []uint32{1, 3, 15, r.Uint32()}[r.IntN(4)])
	for _, b := range append([]layout.Bits{f.Fields[layout.Dst], f.Fields[layout.Src0]}, f.more...) {
		b.Set(&w, 2*r.Uint32N(100))
	}
	f.Fields[layout.Src2].Set(&w, 4*r.Uint32N(20))
	if o := findOpcode(t.design, format.Encoding, number); new(ImageAccess).usesSampler(o.name) {
		f.Fields[layout.Src3].Set(&w, 4*r.Uint32N(20))
	}
	return w
}

func (a *ImageAccess) usesSampler(name string) bool {
	a.readMnemonic(name)
	return a.Kind >= ImageSample
}

// LLVM counts the status register of an atomic as data, and allows packed sums of 64 bits.
var impossibleAtomic = regexp.MustCompile(`atomic.* tfe|pk_add.*dmask:0x3`)

// LLVM's disassembler guesses at instructions whose fields contradict each other, so only text that its
// assembler accepts is compared.
func TestImageInstructionsAgainstLLVM(t *testing.T) {
	testenv.Tool(t, llvm.Assembler)
	testenv.Tool(t, llvm.Objdump)
	for _, name := range []string{"gfx906", "gfx90a", "gfx1010", "gfx1030", "gfx1100", "gfx1201"} {
		t.Run(name, func(t *testing.T) {
			target, machine := Lookup(name), llvm.Machine{Target: name, Lanes: 64}
			r := rand.New(rand.NewPCG(7, uint64(target.Gen)))
			var probes []layout.Words
			eachOpcode(target, func(f *layout.Format, number uint32, o *opcode) {
				for i := 0; i < 40 && o.op == Image; i++ {
					probes = append(probes, randomImageInstruction(r, target, f, number))
				}
			})
			lines, err := machine.Disassemble(t.Context(), probes)
			require.NoError(t, err)
			texts := make([]string, len(lines))
			for i, line := range lines {
				if texts[i] = line.Text; line.Text == "" || line.Warning {
					texts[i] = "invalid"
				}
			}
			codes, err := machine.Assemble(t.Context(), texts)
			require.NoError(t, err)
			compared := 0
			for i, code := range codes {
				if code == nil || !bytes.HasPrefix(bytesOf(probes[i]), code[:4]) {
					continue
				}
				if impossibleAtomic.MatchString(texts[i]) {
					continue
				}
				compared++
				if in, err := target.Decode(code, 64); assert.NoError(t, err, texts[i]) {
					assert.Equal(t, strings.Join(strings.Fields(texts[i]), " "), in.String())
					assert.Len(t, code, int(in.Size), texts[i])
				}
			}
			assert.Greater(t, compared, len(probes)/5)
		})
	}
}
