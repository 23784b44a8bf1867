package emu

import "github.com/pumice-gpu/pumice/hw/emu/check"

// Findings lists what the checkers of [Config.Check] have found so far. It also works after Close.
func (m *Machine) Findings() []check.Finding { return m.core.Findings() }

// DroppedFindings counts the findings that [Machine.Findings] leaves out, because it has its limit of 1,000.
func (m *Machine) DroppedFindings() int { return m.core.DroppedFindings() }
