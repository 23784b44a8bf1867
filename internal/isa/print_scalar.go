package isa

import "github.com/pumice-gpu/pumice/internal/isa/internal/layout"

func (p *printer) scalar() {
	for i := range p.opcode.args {
		switch a := &p.opcode.args[i]; {
		case a.is(implied), p.Op == SEndpgm && p.Imm == 0:
		case a.slot == slotImm:
			p.next()
			p.immediate(uint32(p.Imm))
		case a.field == layout.Imm:
			p.next()
			p.putf("%#x", uint16(p.operand(a.slot).Value))
		default:
			p.next()
			p.value(a)
		}
	}
}

func (p *printer) immediate(imm uint32) {
	switch p.Op {
	case SGetregB32, SSetregB32, SSetregImm32B32:
		p.hardwareRegister(imm)
	case SSendmsg, SSendmsghalt, SSendmsgRtnB32, SSendmsgRtnB64:
		p.message(imm)
	case SWaitcnt:
		p.waitCounts(imm)
	case SWaitcntDepctr:
		p.dependencyCounts(imm)
	case SDelayAlu:
		p.delay(imm)
	case SSetGprIdxOn, SSetGprIdxMode:
		p.indexMode(imm)
	case SVersion:
		p.version(imm)
	default:
		switch {
		case p.opcode.is(branches):
			p.number(int(uint16(p.Imm / 4)))
		case p.opcode.is(hexImm) || p.format.Encoding == layout.SOPK || imm > 64 && !p.opcode.is(decimalImm):
			p.putf("%#x", imm)
		default:
			p.number(int(imm))
		}
	}
}

func (p *printer) hardwareRegister(imm uint32) {
	id, offset, width := imm&63, imm>>6&31, imm>>11+1
	p.put("hwreg(")
	if name := hardwareRegisters.find(p.design, id); name != "" {
		p.put(name)
	} else {
		p.number(int(id))
	}
	if offset != 0 || width != 32 {
		p.putf(", %d, %d", offset, width)
	}
	p.put(")")
}

func (p *printer) message(imm uint32) {
	switch name := messages.find(p.design, imm); {
	case name != "":
		p.put(name)
	case p.gen >= RDNA3 && imm < 256:
		p.putf("sendmsg(%d, 0, 0)", imm)
	case p.gen < RDNA3 && imm&^0x37F == 0:
		p.putf("sendmsg(%d, %d, %d)", imm&15, imm>>4&7, imm>>8)
	default:
		p.number(int(imm))
	}
}

// A counter is a field of a wait. At its limit it waits for nothing.
type counter struct {
	name         string
	value, limit uint32
}

// counters prints those that wait, or all if none does.
func (p *printer) counters(all ...counter) {
	waits := false
	for _, c := range all {
		waits = waits || c.value != c.limit
	}
	separator := ""
	for _, c := range all {
		if c.value != c.limit || !waits {
			p.putf("%s%s(%d)", separator, c.name, c.value)
			separator = " "
		}
	}
}

func (p *printer) waitCounts(imm uint32) {
	vm, exp, lgkm, lgkmLimit := imm&15|imm>>14<<4, imm>>4&7, imm>>8&63, uint32(63)
	switch {
	case p.gen >= RDNA3:
		vm, exp, lgkm = imm>>10, imm&7, imm>>4&63
	case p.gen < RDNA1:
		lgkm, lgkmLimit = lgkm&15, 15
	}
	p.counters(counter{"vmcnt", vm, 63}, counter{"expcnt", exp, 7}, counter{"lgkmcnt", lgkm, lgkmLimit})
}

func (p *printer) dependencyCounts(imm uint32) {
	unused := uint32(0x60)
	if p.gen == RDNA1 {
		unused = 0xe0
	}
	if imm&unused != 0 {
		p.putf("%#x", imm)
		return
	}
	field := func(name string, shift, limit uint32) counter { return counter{name, imm >> shift & limit, limit} }
	counts := []counter{
		field("depctr_hold_cnt", 7, 1), field("depctr_sa_sdst", 0, 1), field("depctr_va_vdst", 12, 15),
		field("depctr_va_sdst", 9, 7), field("depctr_va_ssrc", 8, 1), field("depctr_va_vcc", 1, 1), field("depctr_vm_vsrc", 2, 7),
	}
	if p.gen == RDNA1 {
		counts = counts[1:]
	}
	p.counters(counts...)
}

var (
	delayCauses = []string{
		"", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2", "TRANS32_DEP_3",
		"FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
	}
	delaySkips = []string{"", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"}
)

func (p *printer) delay(imm uint32) {
	separator := ""
	field := func(name string, value uint32, names []string) {
		switch {
		case value == 0:
			return
		case int(value) < len(names):
			p.putf("%s%s(%s)", separator, name, names[value])
		default:
			p.putf("%s%s(%d)", separator, name, value)
		}
		separator = " | "
	}
	field("instid0", imm&15, delayCauses)
	field("instskip", imm>>4&7, delaySkips)
	field("instid1", imm>>7&15, delayCauses)
	p.putIf(separator == "", "0")
}

func (p *printer) indexMode(imm uint32) {
	if imm > 15 {
		p.putf("%#x", imm)
		return
	}
	p.put("gpr_idx(")
	for n, name := range [...]string{"SRC0", "SRC1", "SRC2", "DST"} {
		if imm>>n&1 != 0 {
			p.putIf(imm&(1<<n-1) != 0, ",")
			p.put(name)
		}
	}
	p.put(")")
}

func (p *printer) version(imm uint32) {
	const unused = 0x1F00
	name := versions.find(p.design, imm&0xFF)
	switch {
	case imm&unused != 0:
		p.putf("%#x", imm)
		return
	case name != "":
		p.put(name)
	default:
		p.number(int(imm & 0xFF))
	}
	p.putIf(bit(imm, 13), "|UC_VERSION_W64_BIT")
	p.putIf(bit(imm, 14), "|UC_VERSION_W32_BIT")
	p.putIf(bit(imm, 15), "|UC_VERSION_MDP_BIT")
}
