package interp_test

import (
	"encoding/binary"
	"math/bits"
	"strconv"

	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

func (c *instCase) fill(o *isa.Operand, value func(lane int) int) {
	c.Fill(c.Env.RowOf(o), func(lane int) uint32 { return uint32(value(lane)) })
}

func (c *instCase) expectLanes(o *isa.Operand, want func(lane int) int) {
	c.t.Helper()
	for lane := range c.Env.Lanes {
		expect(c, "lane "+strconv.Itoa(lane), *c.register(o, 0, lane), uint32(want(lane)))
	}
}

func plus(n int) func(int) int { return func(lane int) int { return n + lane } }

// shuffles expects each lane of Dst to come from another of a source.
func (c *instCase) shuffles(source int, from func(lane int) int) {
	c.t.Helper()
	c.fill(&c.in.Src[source], plus(100))
	c.run(wave.Running)
	c.expectLanes(&c.in.Dst, func(lane int) int { return 100 + from(lane) })
}

func judgeRowPermute(c *instCase) {
	other := 0
	if c.has("x16") {
		other = 16
	}
	if c.has("var") {
		c.fill(&c.in.Src[1], plus(1))
	} else {
		c.set(&c.in.Src[1], 0x87654321)
		c.set(&c.in.Src[2], 0x0FEDCBA9)
	}
	c.shuffles(0, func(lane int) int { return lane/16*16 ^ other + (lane+1)%16 })
}

func judgeRowSwap(c *instCase) {
	size := 16
	if c.has("32_swap") {
		size = 32
	}
	c.fill(&c.in.Dst, plus(100))
	c.fill(&c.in.Dst2, plus(200))
	c.run(wave.Running)
	c.expectLanes(&c.in.Dst, func(lane int) int { return []int{100 + lane, 200 + lane - size}[lane/size%2] })
	c.expectLanes(&c.in.Dst2, func(lane int) int { return []int{100 + lane + size, 200 + lane}[lane/size%2] })
}

func judgePermute(c *instCase) {
	reach := c.Env.Lanes
	if major := c.Env.Target.Number.Major(); major == 10 || major == 11 {
		reach = 32
	}
	c = c.withImm(8)
	c.fill(&c.in.Src[isa.SrcAddr], func(lane int) int { return 4 * (lane + 3) })
	step := 5
	if c.name == "ds_permute_b32" {
		step = reach - 5
	}
	c.shuffles(isa.SrcData, func(lane int) int { return lane/reach*reach + (lane+step)%reach })
}

func judgeSwizzle(c *instCase) {
	c.withImm(0x041F).shuffles(isa.SrcData, func(lane int) int { return lane ^ 1 })
	c.withImm(0x0078).shuffles(isa.SrcData, func(lane int) int { return lane/8*8 + 3 })
	c.withImm(0x801B).shuffles(isa.SrcData, func(lane int) int { return lane ^ 3 })
	c.withImm(0xC420).shuffles(isa.SrcData, func(lane int) int { return lane/32*32 + (lane+31)%32 })
	fft := []int{1, 9, 5, 0xD, 3, 0xB, 7, 0xF, 2, 0xA, 6, 0xE, 4, 0xC, 8, 0x10} // the manual's example
	c.withImm(0xE010).shuffles(isa.SrcData, func(lane int) int { return lane/16*16 + fft[lane%16] - 1 })
}

func laneJudges() []judge {
	return []judge{
		{pattern(`v_readlane_b32`), func(c *instCase) {
			c.fill(&c.in.Src[0], plus(100))
			c.set(&c.in.Src[1], 64+5)
			c.SetPair(isa.EXEC, 0)
			yields(105)(c)
		}},
		{pattern(`v_readfirstlane_b32`), func(c *instCase) {
			c.fill(&c.in.Src[0], plus(100))
			c.SetPair(isa.EXEC, 0x18)
			yields(103)(c)
		}},
		{pattern(`v_writelane_b32`), func(c *instCase) {
			c.set(&c.in.Src[0], 7)
			c.set(&c.in.Src[1], 64+5)
			c.SetPair(isa.EXEC, 0)
			c.run(wave.Running)
			c.expectLanes(&c.in.Dst, func(lane int) int { return map[int]int{5: 7}[lane] })
		}},
		{pattern(`v_mbcnt_.*`), func(c *instCase) {
			const mask = 0x8F0F_0F35
			c.withSources(strconv.Itoa(mask), "100").run(wave.Running)
			c.expectLanes(&c.in.Dst, func(lane int) int {
				if c.has("_hi_") {
					lane = max(lane-32, 0)
				}
				return 100 + bits.OnesCount64(mask&(1<<lane-1))
			})
		}},
		{pattern(`v_swap_b..`), func(c *instCase) {
			c.set(&c.in.Dst, 0x11112222)
			c.set(&c.in.Dst2, 0x33334444)
			c.run(wave.Running)
			want := [...]uint64{0x33334444, 0x11112222}
			if c.has("16") {
				want = [...]uint64{0x11114444, 0x33332222}
			}
			expect(c, "the pair", [...]uint64{c.get64(&c.in.Dst, 1), c.get64(&c.in.Dst2, 1)}, want)
		}},
		{pattern(`v_permlanex?16(_var)?_b32`), judgeRowPermute},
		{pattern(`v_permlane.._swap_b32`), judgeRowSwap},
		{pattern(`v_permlane64_b32`), func(c *instCase) {
			if c.Env.Lanes == 32 {
				c.shuffles(0, func(int) int { return -100 }) // it does nothing
			} else {
				c.shuffles(0, func(lane int) int { return (lane + 32) % 64 })
			}
		}},
		{pattern(`ds_b?permute.*`), judgePermute},
		{pattern(`ds_swizzle_b32`), judgeSwizzle},
		{pattern(`ds_append|ds_consume`), func(c *instCase) {
			c = c.withImm(8)
			c.SGPR[isa.M0], c.LDS[24] = 16, 100
			c.SetPair(isa.EXEC, 0x13)
			yields(100)(c)
			expect(c, "the counter", binary.LittleEndian.Uint32(c.LDS[24:]), map[string]uint32{"ds_append": 103, "ds_consume": 97}[c.name])
		}},
	}
}
