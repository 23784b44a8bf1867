package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/codeobject"
	"github.com/pumice-gpu/pumice/internal/isa"
)

//go:generate go run ../cmd/pumice gen --bundle-only kernels/specimen.hip

// These are as in kernels/specimen.hip.
const (
	slotCount, slotBytes = 2048, 32
	slotMarker           = "slots of a table"
)

type specimenJob struct{ Slot, Inputs, AccessesMemory uint32 }

type specimenInputs struct {
	Scalars [8][4]uint32
	Vectors [64][4][32]uint32 // by lane: the destination and three sources
}

// specimenResults are one lane's. resultNames says what each word is.
type specimenResults [96]uint32

var resultNames = slices.Concat(
	table(32, func(i int) string { return fmt.Sprint("v", i) }), table(32, func(i int) string { return fmt.Sprint("a", i) }),
	strings.Fields(`global[0] global[1] global[2] global[3] lds[0] lds[1] lds[2] lds[3] s16 s17 s18 s19
		vcc_lo vcc_hi exec_lo exec_hi s32 s33 v32 v33 v200 scc`))

// A specimen is an instruction whose registers are those that the kernel fills.
type specimen struct {
	isa.Inst
	code []byte
}

// leftOut matches the instructions that steer the wave, serve graphics, take only some operands, or give a result that depends on
// the time or the place.
var leftOut = regexp.MustCompile(`^s_(.*pc_|call|rfe|.etreg|sendmsg|cbranch|set|.*barrier|alloc|sleep|subvector|get_|mov_.*global|version)|` +
	`^v_(interp|illegal|pipeflush|clrexcp|screen|permlane_|.*_ld_scale)|^(ds|lds)_(.*gws|.*_gs_|bvh|param|direct|.*addtid|append|consume|.*barrier|.*src2|nop)|addtid|ordered`)

// olderShapes are RDNA 4's matrix instructions, which gfx1250 encodes but is not known to execute.
var olderShapes = regexp.MustCompile(`^v_(wmma_.*(x16_|x32_iu4)|swmmac_.*(x32_|x64_iu4))`)

func specimensOf(target *isa.Target, lanes int) (all []specimen) {
	for _, code := range target.Specimens(lanes) {
		in, err := target.Decode(code, lanes)
		isOlderShape := target.Gen == isa.CDNA5 && in.Matrix.M != 0 && olderShapes.MatchString(in.Mnemonic())
		if err == nil && isComparable(&in) && !isOlderShape {
			all = append(all, specimen{in, code})
		}
	}
	return all
}

func isComparable(in *isa.Inst) bool {
	if leftOut.MatchString(in.Mnemonic()) {
		return false
	}
	switch in.Unit {
	case isa.ScalarALU, isa.VectorALU:
		return true
	case isa.DataShare:
		return !in.Mem.GDS
	case isa.VectorMemory:
		return in.Mem.Space == isa.Global && in.Mem.Bytes <= 16 && (in.Op == isa.Load || in.Op == isa.Store || in.Op == isa.Atomic)
	}
	return false
}

// awkward are values at the edges of each kind of number. One that is narrower than a register fills both halves.
var awkward = [...]struct {
	bits   int
	values []uint64
}{
	{32, []uint64{0, 1, 2, 15, 16, 31, 32, 33, 63, 64, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0xffff, 0x7fffff, 0x800000, 0xffffff, 0x7fffffff, 0xfffffffe, 0xffffffff}},
	{16, []uint64{0, 1, 0x3ff, 0x400, 0x3800, 0x3bff, 0x3c00, 0x3c01, 0x3e00, 0x4100, 0x5bf8, 0x7bff, 0x7c00, 0x7c01, 0x7e00, 0x7fff}},
	{16, []uint64{0, 1, 0x7f, 0x80, 0x3f00, 0x3f7f, 0x3f80, 0x3f81, 0x3fc0, 0x4020, 0x7f7f, 0x7f80, 0x7f81, 0x7fc0, 0x7fff}},
	{32, []uint64{
		0, 1, 0x7fffff, 0x800000, 0x33800000, 0x3f000000, 0x3f7fffff, 0x3f800000, 0x3f800001, 0x3fc00000, 0x40200000, 0x437f0000,
		0x477fe000, 0x477ff000, 0x4f000000, 0x4f800000, 0x7f7fffff, 0x7f800000, 0x7f800001, 0x7fc00000, 0x7fffffff,
	}},
	{64, []uint64{
		0, 1, 1<<52 - 1, 1 << 52, 0x3fe << 52, 0x3ff<<52 - 1, 0x3ff << 52, 0x3ff<<52 + 1, 0x4004 << 48, 0x41e << 52, 0x41f << 52,
		0x7ff<<52 - 1, 0x7ff << 52, 0x7ff<<52 + 1, 0x7ff8 << 48, 1<<63 - 1,
	}},
}

// kindOf is an index in awkward.
func (s *specimen) kindOf() int {
	source := s.Src[0]
	if s.Mem.Atomic != isa.NoAtomic {
		source = s.Src[isa.SrcData]
	}
	return map[isa.Type]int{isa.F16: 1, isa.PackedF16: 1, isa.BF16: 2, isa.PackedBF16: 2, isa.F32: 3, isa.PackedF32: 3, isa.F64: 4}[source.Type]
}

// A vector instruction gets an input in each lane, so it needs fewer rounds.
const vectorRounds, scalarRounds = 3, 16

// newInputs gives those of each kind for one round after another. A quarter of the values are any bits.
func newInputs() []specimenInputs {
	random := rand.New(rand.NewPCG(1, 2))
	all := make([]specimenInputs, scalarRounds*len(awkward))
	for i := range all {
		kind := awkward[i%len(awkward)]
		fill := func(words []uint32) {
			for pair := range slices.Chunk(words, 2) {
				var bits uint64
				for range 64 / kind.bits {
					value := kind.values[random.IntN(len(kind.values))] ^ random.Uint64N(2)<<(kind.bits-1)
					if random.IntN(4) == 0 {
						value = random.Uint64() >> (64 - kind.bits)
					}
					bits = bits<<kind.bits | value
				}
				pair[0], pair[1] = uint32(bits), uint32(bits>>32)
			}
		}
		for j := range all[i].Scalars {
			fill(all[i].Scalars[j][:])
		}
		for j := range 64 * 4 {
			fill(all[i].Vectors[j/4][j%4][:])
		}
	}
	return all
}

func jobsFor(specimens []specimen) (jobs []specimenJob) {
	for slot, s := range specimens {
		rounds := vectorRounds
		if s.Unit == isa.ScalarALU {
			rounds = scalarRounds
		}
		space := map[isa.Unit]uint32{isa.VectorMemory: 1, isa.DataShare: 2}[s.Unit]
		for round := range rounds {
			jobs = append(jobs, specimenJob{uint32(slot), uint32(round*len(awkward) + s.kindOf()), space})
		}
	}
	return jobs
}

// A specimenRunner is the kernel on one backend, with the instructions in its slots.
type specimenRunner struct {
	*tester
	kernel  *hip.Kernel
	inputs  *hip.Buffer[specimenInputs]
	results *hip.Buffer[specimenResults]
}

const jobsAtOnce = 128

func (t *tester) specimenRunner(specimens []specimen, inputs []specimenInputs) specimenRunner {
	gpu := t.agent().GPU()
	objects, err := must(codeobject.Open(must(bundles.ReadFile("kernels/specimen.hipfb")))).Select(codeobject.Device(gpu.Target.String(), gpu.SRAMECC, gpu.XNACK))
	if errors.Is(err, codeobject.ErrNoTarget) {
		skipf("the suite has no kernels for %v", gpu.Target)
	}
	code := bytes.Clone(must(objects, err)[0].Bytes())
	_, slots, _ := bytes.Cut(code, []byte(slotMarker))
	for i, s := range specimens {
		copy(slots[i*slotBytes:], s.code)
	}
	kernel := must(must(t.gpu().Load(t.ctx, code)).Kernel("run_specimens"))
	results := must(hip.Alloc[specimenResults](t.gpu(), jobsAtOnce*kernel.Lanes()))
	return specimenRunner{t, kernel, upload(t, inputs), results}
}

func (r specimenRunner) run(jobs []specimenJob) []specimenResults {
	list, lanes := upload(r.tester, jobs), r.kernel.Lanes()
	check(errors.Join(r.stream().Launch(r.kernel, hip.Cover(len(jobs)*lanes, lanes), list, r.inputs, r.results), list.Close()))
	return must(r.results.Slice(0, len(jobs)*lanes).Download(r.ctx, r.stream()))
}

// compareInstructions reports the first difference of each instruction.
func compareInstructions(t *tester, reference hw.Backend) {
	other := &tester{ctx: t.ctx, backend: reference}
	t.cleanups = append(t.cleanups, func() { check(other.cleanUp()) })
	gpu := t.agent().GPU()
	equal("the reference's target", other.agent().GPU().Target, gpu.Target)
	lanes, inputs := t.kernel("empty").Lanes(), newInputs()
	all := specimensOf(isa.Lookup(gpu.Target.String()), lanes)

	var differences []string
	for specimens := range slices.Chunk(all, slotCount) {
		here, there := t.specimenRunner(specimens, inputs), other.specimenRunner(specimens, inputs)
		differs := make([]bool, len(specimens))
		for jobs := range slices.Chunk(jobsFor(specimens), jobsAtOnce) {
			want, got := there.run(jobs), here.run(jobs)
			for i := range got {
				job, lane := jobs[i/lanes], i%lanes
				if !differs[job.Slot] && got[i] != want[i] {
					text := describeDifference(&specimens[job.Slot], &inputs[job.Inputs], lane, &got[i], &want[i])
					differs[job.Slot], differences = text != "", append(differences, text)
				}
			}
		}
	}
	differences = slices.DeleteFunc(differences, func(text string) bool { return text == "" })
	expect(len(differences) == 0, "%d of %d instructions differ from the reference; please report them:\n%s",
		len(differences), len(all), strings.Join(differences, "\n"))
}

// describeDifference is empty if only unused words differ.
func describeDifference(s *specimen, in *specimenInputs, lane int, got, want *specimenResults) string {
	for word, name := range resultNames {
		if got[word] == want[word] {
			continue
		}
		v := &in.Vectors[lane]
		sources := fmt.Sprintf("in lane %d with v0=%#x v32=%#x v64=%#x v96=%#x", lane, v[0][:2], v[1][:2], v[2][:2], v[3][:2])
		if s.Unit == isa.ScalarALU {
			sources = fmt.Sprintf("with s16=%#x s36=%#x s40=%#x s44=%#x", in.Scalars[0][:2], in.Scalars[1][:2], in.Scalars[2][:2], in.Scalars[3][:2])
		}
		return fmt.Sprintf("%v: %s is %#x, and in the reference %#x, %s", &s.Inst, name, got[word], want[word], sources)
	}
	return ""
}
