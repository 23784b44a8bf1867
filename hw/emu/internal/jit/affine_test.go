package jit

import (
	"math/rand/v2"
	"slices"

	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

const inlineZero = 128 // and the constants count up from it

// makeNew makes the waves alike, but for the ids in every work register. Many scalars lie near those or near a boundary.
func (w *world) makeNew(p program) {
	first := &w.waves[0]
	giveIDs(first, p.state)
	if p.isTile {
		w.makeTile(p.state)
	}
	size := workRegisters * w.env.Lanes
	for i := range w.waves {
		for row := range workRegisters {
			stride, pitch := w.env.IDs.Steps(row)
			width := uint32(w.env.IDs.Width)
			distance := max(stride*width, pitch*uint32(w.env.Lanes)/width) // from one wave to the next
			for _, id := range first.Row(row) {
				w.ids = append(w.ids, id+uint32(i)*distance)
			}
		}
		if i > 0 {
			w.waves[i] = *first
			w.waves[i].Place.Index = uint8(i)
			w.waves[i].VGPR = slices.Concat(w.ids[i*size:], first.VGPR[size:])
		}
	}
}

// makeTile gives the first wave the small ids of a workgroup in two dimensions.
func (w *world) makeTile(seed uint64) {
	random, first := rand.New(rand.NewPCG(seed, 2)), &w.waves[0]
	ids := &w.env.IDs
	ids.Width, ids.Pitches = uint8(min(16<<random.IntN(3), w.env.Lanes)), [2]uint16{}
	if int(ids.Width) < w.env.Lanes {
		ids.Pitches[1] = 1
	}
	for row := range workRegisters {
		stride, pitch := ids.Steps(row)
		for lane := range uint32(w.env.Lanes) {
			first.Row(row)[lane] = lane%uint32(ids.Width)*stride + lane/uint32(ids.Width)*pitch
		}
	}
	first.SGPR[countSGPR+1] = random.Uint32N(1500) // a pitch
	if random.IntN(3) == 0 {
		first.SGPR[offsetSGPR] = testLDSBytes - random.Uint32N(600)
	}
	if random.IntN(4) > 0 {
		w.env.Hooks = 0
	}
}

func giveIDs(w *wave.Wave, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	ids := wave.IDs{Rows: workRegisters, Width: uint8(min(8<<random.IntN(5), w.Env.Lanes))}
	if int(ids.Width) < w.Env.Lanes {
		ids.Pitches = [][2]uint16{{1 << 10, 0}, {0, 1}, {uint16(ids.Width), 1}, {40, 16}, {}}[random.IntN(5)]
	}
	w.Env.IDs, w.SCC = ids, 0
	w.SetPair(isa.EXEC, w.Env.AllLanes())
	first := uint32(random.IntN(3) * w.Env.Lanes)
	if random.IntN(5) == 0 {
		w.SGPR[offsetSGPR] = testLDSBytes
	}
	for r := range workRegisters {
		near := []uint32{0, 0, first, first + uint32(w.Env.Lanes), 1 << 10, 1 << 24, 1 << 31}[random.IntN(7)]
		near += []uint32{0, 0, 1, ^uint32(0), -uint32(random.IntN(200))}[random.IntN(5)]
		if random.IntN(4) > 0 {
			w.SGPR[r] = near
		}
		start := first
		if r > 0 {
			start = w.SGPR[random.IntN(r+1)]
		}
		stride, pitch := ids.Steps(r)
		if pitch > 0 {
			start = min(start, 1<<31) // ids never wrap
		}
		for lane := range uint32(w.Env.Lanes) {
			w.Row(r)[lane] = start + lane%uint32(ids.Width)*stride + lane/uint32(ids.Width)*pitch
		}
	}
}

// suitsAffine reports whether an instruction is of those that kernels make addresses and conditions with.
func suitsAffine(in *isa.Inst) bool {
	return in.DPP.Kind == isa.NoDPP && slices.Contains([]isa.Op{
		isa.VMovB32, isa.VMovB64, isa.VAddNcU32, isa.VSubNcU32, isa.VSubrevNcU32, isa.VAdd3U32, isa.VAddCoU32, isa.VAddCoCiU32,
		isa.VSubCoU32, isa.VSubCoCiU32, isa.VSubrevCoU32, isa.VSubrevCoCiU32, isa.VMulLoU32, isa.VMulHiU32, isa.VMulHiI32, isa.VMulU32U24,
		isa.VMulI32I24, isa.VMadU32U24, isa.VMadU64U32, isa.VMadI64I32, isa.VLshlrevB32, isa.VLshlrevB64, isa.VLshrrevB64, isa.VAshrrevI64,
		isa.VLshlAddU32, isa.VLshlAddU64, isa.VAddLshlU32, isa.VLshlOrB32, isa.VLshrrevB32, isa.VAshrrevI32, isa.VAndB32, isa.VOrB32,
		isa.VXorB32, isa.VAndOrB32, isa.VBfeU32, isa.VBfeI32, isa.VMinI32, isa.VMaxU32, isa.VCndmaskB32, isa.VMbcntLoU32B32,
		isa.VCmpI32, isa.VCmpU32, isa.VCmpI64, isa.VCmpU64,
	}, in.Op)
}

// short encodes a VOP2 instruction whose first source is a scalar register or a small number.
func (r *repertoire) short(op isa.Op, dst int, first uint32, second int) step {
	return step{code: words(r.shortOpcodes[op]<<25 | uint32(dst)<<17 | uint32(second)<<9 | first)}
}

// randomAffine makes addresses and other affine values from the ids, and goes on mostly with what keeps them so.
func (r *repertoire) randomAffine(random *rand.Rand) program {
	strided := func(dst int) step {
		return r.short(isa.VMulU32U24, dst, inlineZero+[]uint32{0, 0, 1, 2, 3, 4, 4, 8, 16}[random.IntN(9)], 0)
	}
	p := r.randomProgram(random)
	p.isNew = true
	rest := p.steps
	p.steps = append([]step{strided(offsetRow), r.short(isa.VAddNcU32, offsetRow, uint32(offsetSGPR), offsetRow)}, r.pointers()...)
	for range 3 {
		row := 1 + random.IntN(workRegisters-1)
		p.steps = append(p.steps, strided(row), r.short(isa.VAddNcU32, row, random.Uint32N(workRegisters), row))
	}
	for len(rest) > 0 {
		length := min(len(rest), 1+random.IntN(8))
		p.steps = append(p.steps, r.enclose(r.mostlyAffine(rest[:length], random), random)...)
		rest = rest[length:]
		if random.IntN(3) == 0 {
			break
		}
	}
	return p
}

// randomTile mixes arithmetic with loads that a run can make by itself, as a tiled product does. Some of them go out of range.
func (r *repertoire) randomTile(random *rand.Rand) program {
	const vgpr, lineRow = 256, 1
	pitch := []uint32{inlineZero, inlineZero + 6, inlineZero + 20, inlineZero + 64, uint32(countSGPR + 1)}[random.IntN(5)]
	p := r.randomProgram(random)
	p.isNew, p.isTile = true, true
	var body []step
	for _, s := range p.steps {
		switch choice := random.IntN(12); {
		case choice < 4 && len(r.dwordLoads) > 0:
			kind := r.kinds[r.dwordLoads[random.IntN(len(r.dwordLoads))]]
			s = step{code: kind[random.IntN(len(kind))]}
		case choice == 4:
			s = r.short(isa.VAddNcU32, []int{offsetRow, pointerRow}[random.IntN(2)], inlineZero+4*random.Uint32N(16), offsetRow)
		case choice < 8:
			s = r.short(isa.VXorB32, random.IntN(workRegisters), vgpr+random.Uint32N(workRegisters), random.IntN(workRegisters))
		}
		body = append(body, s)
	}
	p.steps = slices.Concat([]step{
		r.short(isa.VMulU32U24, offsetRow, inlineZero+4*random.Uint32N(2), 0), r.short(isa.VMulU32U24, lineRow, pitch, lineRow),
		r.short(isa.VAddNcU32, offsetRow, vgpr+lineRow, offsetRow), r.short(isa.VAddNcU32, offsetRow, uint32(offsetSGPR), offsetRow),
	}, r.pointers(), r.enclose(body, random))
	return p
}

// pointers makes whole addresses of the offsets.
func (r *repertoire) pointers() []step {
	return []step{
		r.short(isa.VAddNcU32, pointerRow, uint32(pointerSGPR), offsetRow),
		r.short(isa.VAndB32, pointerRow+1, inlineZero, 1), r.short(isa.VOrB32, pointerRow+1, uint32(pointerSGPR+1), pointerRow+1),
	}
}

// randomAlgebra makes two affine values as kernels do, often near a boundary, and combines them.
func (r *repertoire) randomAlgebra(random *rand.Rand) program {
	const literal, vgpr = 255, 256
	p := program{state: random.Uint64(), isNew: true}
	perhaps := func(op isa.Op, row int, constants ...uint32) {
		if s := r.short(op, row, literal, row); random.IntN(2) == 0 {
			p.steps = append(p.steps, step{code: append(s.code, words(constants[random.IntN(len(constants))])...)})
		}
	}
	for row := 2; row <= 3; row++ {
		p.steps = append(p.steps, r.short(isa.VOrB32, row, inlineZero, random.IntN(3)/2))
		perhaps(isa.VAddNcU32, row, 1, 1<<31-1024, 1<<32-1024, 1<<32-40)
		if op := []isa.Op{isa.VAndB32, isa.VLshrrevB32, isa.VAshrrevI32}[random.IntN(3)]; op == isa.VAndB32 {
			perhaps(op, row, 0x3ff, 0xff)
		} else {
			perhaps(op, row, 8, 10)
		}
		perhaps(isa.VLshlrevB32, row, 2, 6, 8)
		perhaps(isa.VAddNcU32, row, 4, 60)
		if random.IntN(4) == 0 {
			p.steps = append(p.steps, r.short(isa.VMulU32U24, row, random.Uint32N(workRegisters), row))
		}
	}
	kind := r.kinds[r.affine[random.IntN(len(r.affine))]]
	last := []step{{code: kind[random.IntN(len(kind))]}, r.short([]isa.Op{isa.VOrB32, isa.VAddNcU32, isa.VSubNcU32}[random.IntN(3)], 2, vgpr+3, 2)}
	if random.IntN(4) == 0 {
		last = slices.Insert(last, 1, r.scalarLoad(random)...)
	}
	p.steps = append(p.steps, r.enclose(last, random)...)
	return p
}

// scalarLoad may replace a register from which an affine value is still to be worked out. It gives up on a small sample.
func (r *repertoire) scalarLoad(random *rand.Rand) []step {
	for range 200 {
		kind := r.kinds[r.memory[random.IntN(len(r.memory))]]
		code := kind[random.IntN(len(kind))]
		if in, _ := r.decode(code); in.Unit == isa.ScalarMemory && in.Dst.Kind == isa.SGPR {
			return []step{{code: code}}
		}
	}
	return nil
}

func (r *repertoire) mostlyAffine(steps []step, random *rand.Rand) []step {
	for i := range steps {
		switch indexes := [][]int{r.affine, r.affine, r.affine, r.moves, r.moves, r.memory, nil}[random.IntN(7)]; {
		case random.IntN(8) == 0:
			row := []int{offsetRow, pointerRow, random.IntN(workRegisters)}[random.IntN(3)]
			steps[i] = r.short(isa.VAddNcU32, row, inlineZero+4, row)
		case indexes != nil:
			kind := r.kinds[indexes[random.IntN(len(indexes))]]
			steps[i] = step{code: kind[random.IntN(len(kind))]}
		}
	}
	return steps
}

// enclose may put steps in a counted loop, after a pause, or on a path that the whole wave takes or skips.
func (r *repertoire) enclose(body []step, random *rand.Rand) []step {
	const subtract, minusOne = 0x8080_0000, inlineZero + 65 // on every target
	branch := func(op isa.Op, distance int) step { return step{r.controls[op], true, distance} }
	setExec := func(source byte) step {
		e := slices.Clone(r.controls[[]isa.Op{isa.SMovB32, isa.SMovB64}[r.layout.Lanes/64]])
		e[0], e[2] = source, e[2]|byte(isa.EXEC)
		return step{code: e}
	}
	switch random.IntN(6) {
	case 0, 1:
		count := func(from, less uint32) step {
			return step{code: words(subtract | uint32(countSGPR)<<16 | less<<8 | from)}
		}
		return slices.Concat([]step{count(inlineZero+random.Uint32N(5), inlineZero)}, body,
			[]step{count(uint32(countSGPR), inlineZero+1), branch(isa.SCbranchScc0, -len(body)-2)})
	case 2:
		return slices.Concat([]step{{code: r.controls[isa.SSleep]}}, body)
	case 3:
		return slices.Concat([]step{branch(isa.SCbranchScc1, len(body))}, body)
	case 4:
		some := []byte{inlineZero, inlineZero, minusOne, inlineZero + 5}[random.IntN(4)]
		return slices.Concat([]step{setExec(some), branch(isa.SCbranchExecz, len(body))}, body, []step{setExec(minusOne)})
	default:
		return body
	}
}
