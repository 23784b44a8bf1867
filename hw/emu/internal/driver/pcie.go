package driver

import (
	"fmt"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/gpumetrics"
)

// A HostLink is a GPU's link to the host.
type HostLink struct {
	Generation, Lanes int
	Megatransfers     int // a second, on each lane
}

// HostLinkOf gives the slowest link of 16 lanes that has the bandwidth in the topology, or PCIe 4 if that is unknown.
func HostLinkOf(t *hw.Topology, gpu *hw.GPU) HostLink {
	const lanes = 16
	megabytes := 32000
	for _, link := range t.Links {
		if link.From == gpu.Node && link.Kind == hw.PCIe && int(link.To) < len(t.CPUs) && link.MegabytesPerSecond > 0 {
			megabytes = link.MegabytesPerSecond
		}
	}
	var link HostLink
	for i, rate := range []int{2500, 5000, 8000, 16000, 32000, 64000} {
		link = (HostLink{i + 1, lanes, rate})
		if rate*lanes/8 >= megabytes {
			break
		}
	}
	return link
}

// describePCIe shows a link that always runs at its full speed, and has no errors.
func (m *Machine) describePCIe(d *device, table *gpumetrics.Table, files map[string][]byte) {
	link := HostLinkOf(m.config.Topology, d.GPU)
	table.Set("pcie_link_width", uint64(link.Lanes))
	table.Set("pcie_link_speed", uint64(link.Megatransfers/100))
	for _, counter := range []string{"replay", "replay_rover", "l0_to_recov", "nak_sent", "nak_rcvd"} {
		table.Set("pcie_"+counter+"_count_acc", 0)
	}
	gigatransfers := float64(link.Megatransfers) / 1000
	for _, which := range []string{"max", "current"} {
		files[which+"_link_width"] = fmt.Appendf(nil, "%d\n", link.Lanes)
		files[which+"_link_speed"] = fmt.Appendf(nil, "%.1f GT/s PCIe\n", gigatransfers)
	}
	files["pp_dpm_pcie"] = fmt.Appendf(nil, "0: %.1fGT/s, x%d *\n", gigatransfers, link.Lanes)
	files["pcie_replay_count"] = []byte("0\n")
}
