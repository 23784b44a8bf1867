//go:build linux && (amd64 || arm64)

package serve

import (
	"encoding/json"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
)

// A report is what the job takes under [Config.JobReports].
type report struct {
	Version  int      `json:"version"`
	Busy     bool     `json:"busy"` // some queue has work, which may show more
	Findings []string `json:"findings,omitempty"`
	Faults   []string `json:"faults,omitempty"`
}

func (s *server) keepFault(fault *hw.Fault) {
	const kept = 100
	s.output.Lock()
	defer s.output.Unlock()
	if s.config.JobReports && len(s.faults) < kept && !driver.IsInjected(fault) {
		s.faults = append(s.faults, fault.Error())
	}
}

func (s *server) handOverReport(*intercept.Call) []byte {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	r := report{Version: 1}
	for _, c := range s.clients {
		for _, context := range c.contexts {
			r.Busy = r.Busy || context.HasWork()
		}
	}
	for _, finding := range s.machine.TakeFindings() {
		r.Findings = append(r.Findings, finding.String())
	}
	s.output.Lock()
	r.Faults, s.faults = s.faults, nil
	s.output.Unlock()
	text, _ := json.Marshal(r) // it has only text and numbers
	return text
}
