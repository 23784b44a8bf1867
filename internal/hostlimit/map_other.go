//go:build !linux

package hostlimit

func tryToMap(uint64) error { return nil }
