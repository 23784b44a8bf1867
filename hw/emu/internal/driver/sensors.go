package driver

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/gpumetrics"
	"github.com/pumice-gpu/pumice/internal/chip"
	"github.com/pumice-gpu/pumice/internal/kfd/sysfs"
)

// The model of the sensors. Power, temperature and the clock rise in a line with activity.
const (
	activityWindow = 100 * time.Millisecond

	peakMilliwattsPerCU, idleMilliwattsPerCU = 2500, 400
	idleCelsius, peakEdgeCelsius             = 30, 70
	peakHotspotCelsius, peakMemoryCelsius    = 85, 60
	idleMillivolts, peakMillivolts           = 700, 1000
	idleMHz                                  = 150
)

// VBIOSVersion is what every GPU gives as its BIOS's version and part number.
const VBIOSVersion = "pumice"

// An activity is for how long a GPU has had a kernel running.
type activity struct {
	running int
	at      time.Duration // up to which the sums are made
	total   time.Duration
	// In the present window of time, and in the one before it.
	current, previous time.Duration
}

func (a *activity) change(now time.Duration, by int) {
	charge := func(until time.Duration) {
		if a.running > 0 {
			a.total = a.total + until - a.at
			a.current = a.current + until - a.at
		}
		a.at = until
	}
	if window := now.Truncate(activityWindow); a.at < window {
		if last := window - activityWindow; a.at < last {
			charge(last)
			a.current = 0
		}
		charge(window)
		a.previous, a.current = a.current, 0
	}
	charge(now)
	a.running += by
}

// percent covers about one window. It is rounded up, so that any work shows.
func (a *activity) percent(now time.Duration) uint64 {
	a.change(now, 0)
	busy := a.current + time.Duration(int64(a.previous)*int64(activityWindow-now%activityWindow))/activityWindow
	span := max(min(now, activityWindow), 1)
	return uint64(min((100*busy+span-1)/span, 100))
}

// sensors is what a device keeps for its sensors to read.
type sensors struct {
	activity            activity
	uncorrectable       uint64
	xgmiRead, xgmiWrote map[hw.NodeID]uint64 // bytes, by peer
}

func (d *device) countTraffic(from, to *device, bytes uint64) {
	if d.xgmiRead == nil {
		d.xgmiRead, d.xgmiWrote = map[hw.NodeID]uint64{}, map[hw.NodeID]uint64{}
	}
	if from != nil {
		d.xgmiRead[from.Node] += bytes
	}
	if to != nil {
		d.xgmiWrote[to.Node] += bytes
	}
}

// metricsVersion is the table that Linux has for a target.
func metricsVersion(target hw.Target) gpumetrics.Version {
	version := chip.Nearest(target).Metrics
	return gpumetrics.Version{Format: version[0], Content: version[1]}
}

// DeviceFiles are the files in a GPU's folder in sysfs that tell of its health. A lost GPU has none.
func (m *Machine) DeviceFiles(index int) map[string][]byte {
	m.sched.Lock()
	defer m.sched.Unlock()
	d, now := m.devices[index], m.sched.Clock.Elapsed()
	if d.lost {
		return nil
	}
	busy, cus := d.activity.percent(now), uint64(d.ComputeUnits)
	between := func(idle, peak uint64) uint64 { return idle + (max(peak, idle)-idle)*busy/100 }
	milliwatts, megahertz := cus*between(idleMilliwattsPerCU, peakMilliwattsPerCU), between(idleMHz, uint64(d.ClockMHz))
	joules := float64(cus) / 1000 * (idleMilliwattsPerCU*now.Seconds() + (peakMilliwattsPerCU-idleMilliwattsPerCU)*d.activity.total.Seconds())

	files := map[string][]byte{}
	put := func(name string, value uint64) { files[name] = fmt.Appendf(nil, "%d\n", value) }
	table, _ := gpumetrics.New(metricsVersion(d.Target)) // it is a known one
	for i, sensor := range []struct {
		label, field string
		peak         uint64
	}{{"edge", "temperature_edge", peakEdgeCelsius}, {"junction", "temperature_hotspot", peakHotspotCelsius}, {"mem", "temperature_mem", peakMemoryCelsius}} {
		// An MI300 has no edge sensor, but the rocm-smi of ROCm 5 fails without one in hwmon.
		celsius := between(idleCelsius, sensor.peak)
		table.Set(sensor.field, celsius)
		files[fmt.Sprintf("hwmon/hwmon%d/temp%d_label", index, i+1)] = []byte(sensor.label + "\n")
		put(fmt.Sprintf("hwmon/hwmon%d/temp%d_input", index, i+1), 1000*celsius)
	}
	// Each version takes the fields that it has.
	for _, field := range []string{"average_socket_power", "curr_socket_power", "current_socket_power"} {
		table.Set(field, (milliwatts+999)/1000)
	}
	table.Set("average_gfx_activity", busy)
	table.Set("gfx_activity_acc", uint64(uint32(100*d.activity.total/time.Millisecond))) // a percentage, summed each millisecond
	if celsius := between(idleCelsius, peakMemoryCelsius); d.SRAMECC {
		table.Set("temperature_hbm", celsius, celsius, celsius, celsius)
	}
	table.Set("energy_accumulator", uint64(joules*gpumetrics.EnergyUnitsPerJoule))
	table.Set("system_clock_counter", uint64(m.Now()))
	table.Set("average_gfxclk_frequency", megahertz)
	table.Set("current_gfxclk", slices.Repeat([]uint64{megahertz}, min(d.XCCs, len(table.Values("current_gfxclk"))))...)
	table.Set("current_uclk", uint64(d.MemoryMHz))
	table.Set("average_uclk_frequency", uint64(d.MemoryMHz))
	table.Set("throttle_status", 0)
	m.describePCIe(d, table, files)
	m.describeXGMI(d, table, files)

	hwmon := fmt.Sprintf("hwmon/hwmon%d/", index)
	files["gpu_metrics"], files[hwmon+"name"], files["product_name"] = table.Bytes(), []byte("amdgpu\n"), []byte(d.Name+"\n")
	files["vbios_version"] = []byte(VBIOSVersion + "\n") // rocm-smi passes over a card without one
	files["power_dpm_force_performance_level"] = []byte("auto\n")
	files["pp_dpm_sclk"] = fmt.Appendf(nil, "0: %dMhz *\n1: %dMhz\n", megahertz, d.ClockMHz)
	files[hwmon+"in0_label"] = []byte("vddgfx\n") // rocm-smi does not start without it
	put(hwmon+"in0_input", between(idleMillivolts, peakMillivolts))
	files["pp_dpm_mclk"] = fmt.Appendf(nil, "0: %dMhz *\n", d.MemoryMHz)
	put(hwmon+"pwm1", 0) // a fan at rest, for the same reason
	put(hwmon+"pwm1_max", math.MaxUint8)
	put(hwmon+"power1_average", 1000*milliwatts)
	put(hwmon+"power1_cap", 1000*cus*peakMilliwattsPerCU)
	put(hwmon+"freq1_input", 1e6*megahertz)
	put("gpu_busy_percent", busy)
	put("mem_info_vram_total", d.VRAMBytes)
	put("mem_info_vram_used", d.vramUsed)
	put("mem_info_vis_vram_total", d.VRAMBytes)
	put("mem_info_vis_vram_used", d.vramUsed)
	put("mem_info_gtt_total", m.SystemBytes())
	put("mem_info_gtt_used", m.gttUsed)
	if d.SRAMECC || d.uncorrectable > 0 {
		files["ras/features"] = []byte("feature mask: 0x1\n") // of the memory controller
		files["ras/umc_err_count"] = fmt.Appendf(nil, sysfs.ErrorCountFormat, d.uncorrectable, 0)
	}
	return files
}
