package sysfs_test

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/cwsr"
	"github.com/pumice-gpu/pumice/internal/kfd/sysfs"
	"github.com/pumice-gpu/pumice/internal/testenv"
)

func folderOf(files sysfs.Files) fstest.MapFS {
	folder := fstest.MapFS{}
	for name, data := range files {
		folder[name] = &fstest.MapFile{Data: data}
	}
	return folder
}

// unpack extracts a captured tree, all but its thousands of cache files.
func unpack(t *testing.T, archive string) fs.FS {
	file, err := os.Open(archive)
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)

	root := t.TempDir()
	for entries := tar.NewReader(unzipped); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return os.DirFS(filepath.Join(root, "topology"))
		}
		require.NoError(t, err)
		if entry.Typeflag != tar.TypeReg || strings.Contains(entry.Name, "/caches/") {
			continue
		}
		require.True(t, filepath.IsLocal(entry.Name))
		data, err := io.ReadAll(entries)
		require.NoError(t, err)
		path := filepath.Join(root, entry.Name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, data, 0o600))
	}
}

func TestCapturedMachines(t *testing.T) {
	type summary struct {
		cpus, gpus int
		target     string
		cus        int
		integrated bool
		xgmiPeers  int
	}
	want := map[string]summary{
		"mi210-8gpu":        {2, 8, "gfx90a", 104, false, 3},
		"mi300x-8gpu-cpx":   {2, 63, "gfx942", 38, false, 62},
		"mi308x-8gpu-cpx":   {2, 32, "gfx942", 20, false, 31},
		"vega10-old-kernel": {1, 2, "gfx900", 64, false, 0},
		"phoenix-apu":       {1, 1, "gfx1103", 12, true, 0},
		"strixpoint-apu":    {1, 1, "gfx1150", 12, true, 0},
	}
	archives, err := filepath.Glob(filepath.Join(testenv.Data(t, "topology/trees"), "*.tar.gz"))
	require.NoError(t, err)
	require.Len(t, archives, len(want))
	for _, archive := range archives {
		name := strings.TrimSuffix(filepath.Base(archive), ".tar.gz")
		machine, err := sysfs.Read(unpack(t, archive))
		require.NoError(t, err, name)
		require.Empty(t, machine.Hidden, name)

		gpu := machine.GPUs[0]
		got := summary{len(machine.CPUs), len(machine.GPUs), gpu.Target.String(), gpu.ComputeUnits, gpu.Integrated, 0}
		for _, link := range machine.Links {
			if link.From == gpu.Node && link.Kind == hw.XGMI {
				got.xgmiPeers++
			}
		}
		assert.Equal(t, want[name], got, name)
		assert.NotEqual(t, "ip discovery", gpu.Name)
		assert.Positive(t, gpu.SDMAEngines, name)
		assert.GreaterOrEqual(t, machine.Devices[0].RenderMinor, 128, name)
	}
}

func TestCapturedNodes(t *testing.T) {
	type summary struct {
		cus, xccs int
		lds       uint32
		vram      uint64
		cwsr      uint32
	}
	want := map[string]summary{
		"gfx906-radeon-vii": {60, 1, 64 << 10, 17163091968, 20910080},
		"gfx908-mi100":      {120, 1, 64 << 10, 0, 73273344},
		"gfx942-mi300x-spx": {304, 8, 64 << 10, 206141652992, 23203840},
		"gfx950-mi350x":     {256, 8, 160 << 10, 309220868096, 22687744},
		"gfx1032-rx6650xt":  {32, 1, 64 << 10, 0, 11157504},
		"gfx1100-rx7900xtx": {96, 1, 64 << 10, 0, 46047232},
		"gfx1201-rx9070xt":  {64, 1, 64 << 10, 17095983104, 30699520},
	}
	captures := testenv.Data(t, "topology/nodes")
	entries, err := os.ReadDir(captures)
	require.NoError(t, err)
	require.Len(t, entries, len(want))
	for _, entry := range entries {
		name, root := entry.Name(), t.TempDir()
		require.NoError(t, os.CopyFS(filepath.Join(root, "nodes", "1"), os.DirFS(filepath.Join(captures, name))))
		machine, err := sysfs.Read(os.DirFS(root))
		require.NoError(t, err, name)

		gpu := machine.GPUs[0]
		assert.Equal(t, strings.Split(name, "-")[0], gpu.Target.String())
		got := summary{gpu.ComputeUnits, gpu.XCCs, gpu.LDSBytes, gpu.VRAMBytes, gpu.CWSRSize}
		assert.Equal(t, want[name], got, name)

		// Where the kernel published the sizes, the rule must give the same.
		published := cwsr.For(&gpu)
		gpu.CWSRSize, gpu.ControlStackSize = 0, 0
		assert.Equal(t, published, cwsr.For(&gpu), name)
	}
}

func twoGPUs() *hw.Topology {
	first := hw.GPU{
		ID: 1001, Node: 1, Name: "MI300X", Target: 90402, SRAMECC: true, UniqueID: 1<<63 + 5, HiveID: 1<<63 + 6,
		PCI:  hw.PCI{Vendor: 0x1002, Device: 0x74a1, Domain: 1, Location: 0x500},
		XCCs: 8, ShaderEngines: 32, ArraysPerEngine: 1, ComputeUnits: 304, SIMDsPerCU: 4, WavesPerSIMD: 8,
		WaveSize: 64, ScratchSlots: 32, LDSBytes: 64 << 10, ClockMHz: 2100, VRAMBytes: 192 << 30, LargeBAR: true,
		ComputeQueues: 24, SDMAEngines: 2, XGMISDMAEngines: 14, QueuesPerSDMAEngine: 8,
		CWSRSize: 23203840, ControlStackSize: 12288,
	}
	second := first
	second.ID, second.Node, second.LargeBAR = 1002, 2, false
	return &hw.Topology{
		CPUs: []hw.CPU{{Cores: 16, MemoryBytes: 1 << 36}},
		GPUs: []hw.GPU{first, second},
		Links: []hw.Link{
			{From: 0, To: 1, Kind: hw.PCIe, Weight: 20, MegabytesPerSecond: 64000},
			{From: 1, To: 0, Kind: hw.PCIe, Weight: 20},
			{From: 1, To: 2, Kind: hw.XGMI, Weight: 15},
		},
	}
}

func TestRenderedFolderReadsBack(t *testing.T) {
	files := sysfs.Render(twoGPUs())
	machine, err := sysfs.Read(folderOf(files))
	require.NoError(t, err)
	assert.Equal(t, twoGPUs(), &machine.Topology)
	assert.Equal(t, []sysfs.Device{
		{RenderMinor: 128, DebugFirmware: true}, {RenderMinor: 129, DebugFirmware: true},
	}, machine.Devices)

	for name, data := range files {
		files[name] = []byte("\ufeff\r\n" + strings.ReplaceAll(string(data), "\n", " \r\n"))
	}
	copiedOnWindows, err := sysfs.Read(folderOf(files))
	require.NoError(t, err)
	assert.Equal(t, machine, copiedOnWindows)
}

// denying refuses one file, as the kernel does for a GPU outside the device cgroup.
type denying struct {
	fs.FS
	name string
}

func (d denying) Open(name string) (fs.File, error) {
	if name == d.name {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrPermission}
	}
	return d.FS.Open(name)
}

func TestDeniedGPUIsHidden(t *testing.T) {
	machine, err := sysfs.Read(denying{folderOf(sysfs.Render(twoGPUs())), "nodes/2/properties"})
	require.NoError(t, err)
	assert.Equal(t, twoGPUs().GPUs[:1], machine.GPUs)
	assert.Equal(t, twoGPUs().Links[:2], machine.Links)
	require.Len(t, machine.Hidden, 1)
	assert.ErrorIs(t, machine.Hidden[0], fs.ErrPermission)
}

func TestBadFolders(t *testing.T) {
	for message, files := range map[string]sysfs.Files{
		"not a KFD topology folder":       {"README": nil},
		"nodes/0/properties:2: want a":    {"nodes/0/properties": []byte("simd_count 0\ndomain -1\n")},
		"simd_per_cu is missing or zero":  {"nodes/0/properties": []byte("simd_count 4\n")},
		"properties is larger than 65536": {"nodes/0/properties": make([]byte, 1<<20)},
	} {
		_, err := sysfs.Read(folderOf(files))
		assert.ErrorContains(t, err, message)
	}
}

func FuzzRead(f *testing.F) {
	seed := sysfs.Render(twoGPUs())
	f.Add(seed["nodes/1/properties"], seed["nodes/1/gpu_id"], seed["nodes/1/mem_banks/0/properties"])
	f.Fuzz(func(t *testing.T, properties, id, bank []byte) {
		machine, err := sysfs.Read(folderOf(sysfs.Files{
			"nodes/1/properties": properties, "nodes/1/gpu_id": id, "nodes/1/mem_banks/0/properties": bank,
		}))
		if err == nil {
			require.Len(t, machine.Devices, len(machine.GPUs))
			sysfs.Render(&machine.Topology)
		}
	})
}
