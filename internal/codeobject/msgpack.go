package codeobject

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// unmarshal decodes the MessagePack value at the start of raw. The decoder trusts lengths and recurses freely,
// so the shape is checked first.
func unmarshal(raw []byte, value any) error {
	elements := len(raw)/8 + 64
	if err := checkShape(msgpack.NewDecoder(bytes.NewReader(raw)), 0, &elements); err != nil {
		return err
	}
	return msgpack.Unmarshal(raw, value)
}

// checkShape walks one value, and charges the elements of its arrays to a budget.
func checkShape(d *msgpack.Decoder, depth int, elements *int) error {
	const maxDepth = 16
	code, err := d.PeekCode()
	if err != nil {
		return err
	}
	var n, each int
	switch {
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		n, err = d.DecodeMapLen()
		each = 2
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		n, err = d.DecodeArrayLen()
		each = 1
		*elements -= n
	default:
		return d.Skip()
	}
	switch {
	case err != nil:
		return err
	case depth == maxDepth:
		return fmt.Errorf("it is nested more than %d deep", maxDepth)
	case *elements < 0:
		return errors.New("its arrays are too long for its size")
	}
	for range n * each {
		if err := checkShape(d, depth+1, elements); err != nil {
			return err
		}
	}
	return nil
}
