package compute

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
)

// A site is where some waves stand.
type site struct {
	pc   hw.Addr
	stop wave.Stop
}

var stateNames = map[wave.Stop]string{
	wave.AtBarrier: "at the barrier before", wave.Halted: "halted at",
}

type crowd struct {
	site
	waves   int
	group   *group // of one of them
	example *wave.Wave
}

// Census says, a line each, where the dispatch's workgroups and waves stand. No round may be in progress.
func (d *Dispatch) Census() (lines []string) {
	const maxSites = 16
	displaced := len(d.saved) + len(d.unplaced)
	line := fmt.Sprintf("%s: %d ended, %d resident", count(d.size, "workgroup"), d.started-uint64(len(d.waiting)+displaced), len(d.waiting))
	if displaced > 0 {
		line += fmt.Sprintf(", %d preempted", displaced)
	}
	if d.started < d.size {
		line += fmt.Sprintf(", %d not started", d.size-d.started)
	}
	if d.wantsRoom() && !d.hasRoom() {
		line += ", for which the GPU has no room until others end"
	}
	lines = append(lines, line)

	crowds := d.crowds()
	for _, c := range crowds[:min(len(crowds), maxSites)] {
		state := cmp.Or(stateNames[c.stop], "at")
		lines = append(lines, fmt.Sprintf("%s %s PC %v = entry%+#x: %s (such as workgroup %d,%d,%d, wave %d)",
			count(uint64(c.waves), "wave"), state, c.pc, int64(c.pc-d.launch.Entry), disassemble(c.example), c.group.id[0], c.group.id[1], c.group.id[2], c.example.Place.Index))
	}
	if len(crowds) > maxSites {
		lines = append(lines, fmt.Sprintf("and fewer at each of %d other places", len(crowds)-maxSites))
	}
	switch proof := d.gpu.pool.stall.proof; {
	case proof == nil || len(d.waiting) == 0:
	case len(proof.polled[d]) > 0:
		lines = append(lines, fmt.Sprintf("they spin on memory that no resident wave will change: %v", slices.Sorted(slices.Values(proof.polled[d]))))
	default:
		lines = append(lines, "they spin, and read no memory that could end it")
	}
	return lines
}

func count(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// crowds are the largest first.
func (d *Dispatch) crowds() []crowd {
	bySite := map[site]crowd{}
	for _, g := range d.waiting {
		for i := range g.frame.slots[:g.frame.used] {
			s := &g.frame.slots[i]
			if s.Stop == wave.Ended {
				continue
			}
			at := site{s.PC, s.Stop}
			c, ok := bySite[at]
			if !ok || g.ordinal < c.group.ordinal {
				c.site, c.group, c.example = at, g, s
			}
			c.waves++
			bySite[at] = c
		}
	}
	return slices.SortedFunc(maps.Values(bySite), func(a, b crowd) int {
		return cmp.Or(b.waves-a.waves, cmp.Compare(a.pc, b.pc), cmp.Compare(a.group.ordinal, b.group.ordinal), int(a.example.Place.Index)-int(b.example.Place.Index))
	})
}
