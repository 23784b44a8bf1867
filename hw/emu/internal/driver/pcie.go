package driver

import "github.com/pumice-gpu/pumice/hw"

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
		if link = (HostLink{i + 1, lanes, rate}); rate*lanes/8 >= megabytes {
			break
		}
	}
	return link
}
