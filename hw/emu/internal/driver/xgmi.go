package driver

import (
	"fmt"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/gpumetrics"
)

const xgmiLanes = 16

// xgmiLinks are a GPU's links to its peers. A link's place in the list is its port.
func xgmiLinks(t *hw.Topology, gpu *hw.GPU) (links []hw.Link) {
	for _, link := range t.Links {
		if link.Kind == hw.XGMI && link.From == gpu.Node {
			links = append(links, link)
		}
	}
	return links
}

// xgmiPort is -1 if no link joins the two.
func xgmiPort(t *hw.Topology, from, to *hw.GPU) int {
	return slices.IndexFunc(xgmiLinks(t, from), func(link hw.Link) bool { return link.To == to.Node })
}

func (m *Machine) describeXGMI(d *device, table *gpumetrics.Table, files map[string][]byte) {
	t := m.config.Topology
	links := xgmiLinks(t, d.GPU)
	if d.HiveID == 0 || len(links) == 0 {
		return
	}
	var read, wrote, up []uint64
	for _, link := range links[:min(len(links), len(table.Values("xgmi_read_data_acc")))] {
		read = append(read, d.xgmiRead[link.To]/gpumetrics.XGMIBytesPerUnit)
		wrote = append(wrote, d.xgmiWrote[link.To]/gpumetrics.XGMIBytesPerUnit)
		up = append(up, 1)
	}
	table.Set("xgmi_read_data_acc", read...)
	table.Set("xgmi_write_data_acc", wrote...)
	table.Set("xgmi_link_status", up...)
	table.Set("xgmi_link_width", xgmiLanes)
	table.Set("xgmi_link_speed", uint64(links[0].MegabytesPerSecond*8/xgmiLanes/1000)) // gigabits a second, on each lane

	hive := slices.DeleteFunc(slices.Clone(t.GPUs), func(gpu hw.GPU) bool { return gpu.HiveID != d.HiveID })
	place := slices.IndexFunc(hive, func(gpu hw.GPU) bool { return gpu.ID == d.ID })
	var ports []byte
	for i := range hive {
		if port := xgmiPort(t, d.GPU, &hive[i]); port >= 0 {
			ports = fmt.Appendf(ports, "%02x:%02x ->  %02x:%02x\n", place+1, port, i+1, max(xgmiPort(t, &hive[i], d.GPU), 0))
		}
	}
	files["xgmi_port_num"] = ports
	files["xgmi_physical_id"] = fmt.Appendf(nil, "%d\n", place)
	files["xgmi_device_id"] = fmt.Appendf(nil, "%d\n", d.UniqueID)
	files["xgmi_hive_info/xgmi_hive_id"] = fmt.Appendf(nil, "%d\n", d.HiveID)
	files["xgmi_error"] = []byte("0\n")
}
