package pm4

import (
	"encoding/binary"
	"testing"
)

func FuzzNext(f *testing.F) {
	seed, _ := binary.Append(nil, binary.LittleEndian, []uint32(append(InvalidateCaches(90402), InvalidateCaches(110000)...)))
	f.Add(seed)
	f.Fuzz(func(t *testing.T, raw []byte) {
		buffer := make([]uint32, len(raw)/4)
		_, _ = binary.Decode(raw, binary.LittleEndian, buffer) // raw is long enough
		for {
			command, err := Next(buffer)
			if err != nil {
				return
			}
			if len(command) == 0 || (command.InvalidatesCode(90402) || command.InvalidatesCode(110000)) && command.Op() != AcquireMem {
				t.Fatalf("the command %x", command)
			}
			buffer = buffer[len(command):]
		}
	})
}
