package emu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/hw"
)

// partitionModes split a GPU of several XCCs into one, two, three and four parts, and into one for each XCC.
var partitionModes = []string{"spx", "dpx", "tpx", "qpx", "cpx"}

// The links between partitions, as Linux describes them.
const (
	withinWeight, withinMegabytes = 13, 819200
	acrossWeight                  = 41
)

func partitionsOf(mode string, xccs int) int {
	if mode == "cpx" {
		return xccs
	}
	return 1 + slices.Index(partitionModes, mode)
}

func (p Product) partitioned(mode string) (Product, error) {
	g := &p.GPU
	var modes []string
	for _, m := range partitionModes {
		if g.XCCs%partitionsOf(m, g.XCCs) == 0 {
			modes = append(modes, m)
		}
	}
	switch {
	case g.XCCs == 1:
		return Product{}, fmt.Errorf("%w: %s has no partition modes; the MI300 and MI350 series do", hw.ErrInvalid, p.Alias)
	case !slices.Contains(modes, mode):
		return Product{}, fmt.Errorf("%w: %s has no mode %s; use %s", hw.ErrInvalid, p.Alias, mode, strings.Join(modes, ", "))
	}
	n := partitionsOf(mode, g.XCCs)
	p.Alias, p.partitions = p.Alias+"-"+mode, n
	g.XCCs, g.ShaderEngines, g.ComputeUnits = g.XCCs/n, g.ShaderEngines/n, g.ComputeUnits/n
	g.XGMISDMAEngines = (g.SDMAEngines+g.XGMISDMAEngines)/n - g.SDMAEngines
	g.VRAMBytes = g.VRAMBytes / uint64(n) &^ (hw.PageSize - 1)
	return p, nil
}
