// Package debug steps through a captured dispatch, forwards and backwards. It is the engine of a debugger;
// package console is its prompt.
//
// The emulator repeats exactly, so a moment is just a count of instructions, and going back is running
// again up to a smaller count. Each [Session] has machines of its own, and one goroutine at a time may use it.
package debug

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/capture"
	"github.com/pumice-gpu/pumice/hw/emu"
)

// A Session is one dispatch under the debugger. It always stands before some instruction, or after the last.
type Session struct {
	dispatch *capture.Dispatch
	config   emu.Config
	program  *program
	run      *run
	firstPC  hw.Addr // past any code that loads arguments on older firmware

	points    []*Point
	lastPoint int
	focus     WaveID
	lane      int
	failure   *failure // once a run has reached it
}

// A failure is the fault that ends the dispatch, and the last moment of its wave.
type failure struct {
	fault *hw.Fault
	time  moment
}

// A WaveID names a wave of the dispatch.
type WaveID struct {
	Workgroup [3]uint32
	Wave      int
}

func (id WaveID) String() string {
	return fmt.Sprintf("workgroup %d,%d,%d wave %d", id.Workgroup[0], id.Workgroup[1], id.Workgroup[2], id.Wave)
}

// ErrNoWave means that the wave in question has not started, or has ended.
var ErrNoWave = errors.New("no such wave is running")

// Open stands before the first instruction of a dispatch, under the schedule of a seed.
func Open(ctx context.Context, d *capture.Dispatch, seed uint64) (*Session, error) {
	s := &Session{dispatch: d, config: emu.ConfigFor(d), program: newProgram(d)}
	s.config.Seed, s.config.Threads, s.config.Engine = seed, 1, emu.Interp
	if _, err := s.Restart(ctx); err != nil {
		s.Close()
		return nil, err
	}
	if s.run.ended {
		s.Close()
		if fault := s.run.outcome.Fault; fault != nil {
			return nil, fmt.Errorf("the dispatch ran no instruction: %w", fault)
		}
		return nil, errors.New("the dispatch has no workgroups")
	}
	s.firstPC = s.run.current.PC
	return s, nil
}

// Close frees the session's machine.
func (s *Session) Close() {
	if s.run != nil {
		s.run.close()
	}
}

// Dispatch is what is being debugged.
func (s *Session) Dispatch() *capture.Dispatch { return s.dispatch }

// A Reason is why a session stopped.
type Reason uint8

// The reasons.
const (
	AtStart     Reason = iota // before the first instruction
	Stepped                   // as far as the motion goes
	AtPoint                   // a breakpoint, or an instruction that is about to trigger a watchpoint
	Faulted                   // before the instruction that faults
	Ended                     // after the last instruction
	WaveEnded                 // the wave that was stepped has no more instructions
	Interrupted               // by the context
)

// A Stop is where a motion has led.
type Stop struct {
	Reason Reason
	Point  *Point    // for AtPoint
	Fault  *hw.Fault // for Faulted
}

// A Motion is how far to go. All but Continue follow the wave in focus, and let the others run unwatched.
type Motion uint8

// The motions.
const (
	Continue    Motion = iota // to a breakpoint or watchpoint
	Instruction               // one
	Step                      // to another line
	Next                      // to another line, outside the functions that this one calls or inlines
	Finish                    // out of this function
)

// Restart goes back to the start. Breakpoints and watchpoints stay.
func (s *Session) Restart(ctx context.Context) (Stop, error) {
	return s.seek(ctx, 0, Stop{Reason: AtStart}, anyLane)
}

// rewind begins a new run.
func (s *Session) rewind() (err error) {
	s.Close()
	s.run, err = startRun(s.config, s.dispatch)
	return err
}

// seek goes to a moment, and puts its wave in focus.
func (s *Session) seek(ctx context.Context, to moment, stop Stop, lane int) (Stop, error) {
	if s.run == nil || s.run.ended || s.run.now > to {
		if err := s.rewind(); err != nil {
			return Stop{}, err
		}
	}
	if s.run.now < to {
		if err := s.run.until(ctx, func(*waveState) bool { return s.run.now == to }); err != nil {
			return Stop{}, err
		}
	}
	if s.run.now != to && !s.run.ended {
		stop = Stop{Reason: Interrupted}
	}
	return s.arrive(stop, lane), nil
}

func (s *Session) arrive(stop Stop, lane int) Stop {
	if w := s.run.current; !s.run.ended {
		if stop.Reason == Faulted {
			lane = w.laneAt(stop.Fault.Addr)
		}
		if lane == anyLane && w.id == s.focus && w.isActive(s.lane) {
			lane = s.lane
		}
		s.focus, s.lane = w.id, lane
		if lane == anyLane {
			s.lane = w.firstLane()
		}
	}
	return stop
}

// A goal reports whether a motion ends before an instruction, and then how.
type goal func(w *waveState) (stop Stop, lane int, reached bool)

// goalOf must be called where the motion starts. What it returns must see every later instruction, or for
// going backwards every instruction.
func (s *Session) goalOf(motion Motion, backwards bool) (goal, error) {
	if motion == Continue {
		return s.anyPoint, nil
	}
	focus := s.focus
	var from place
	if w, err := s.wave(focus); err == nil {
		from = s.program.placeOf(w)
	} else if !backwards {
		return nil, err
	} else {
		from.depth = maxDepth
	}
	last := from
	if backwards {
		last = place{}
	}
	// A wave that is not the current one has yet to be seen at its present instruction.
	unseen := !backwards && s.run.current.id != focus
	return func(w *waveState) (Stop, int, bool) {
		if w.id != focus {
			return Stop{}, anyLane, false
		}
		if unseen {
			unseen = false
			return Stop{}, anyLane, false
		}
		if stop, lane, hit := s.anyPoint(w); hit {
			return stop, lane, true
		}
		here, reached := s.program.placeOf(w), false
		switch {
		case motion == Instruction:
			reached = true
		case motion == Finish:
			reached = here.depth < from.depth
		case motion == Next && here.depth > from.depth:
		case here.line != 0 || !s.program.hasLines:
			reached = here.line == 0 || here.line != last.line || here.file != last.file
			last = here
		}
		if !reached && !backwards && w.ending {
			return Stop{Reason: WaveEnded}, anyLane, true
		}
		return Stop{Reason: Stepped}, anyLane, reached
	}, nil
}

// Forward runs on. If ctx ends, it stops where it is.
func (s *Session) Forward(ctx context.Context, motion Motion) (Stop, error) {
	if s.run.ended {
		return Stop{Reason: Ended}, nil
	} else if s.failure != nil && s.run.now == s.failure.time {
		return s.arrive(Stop{Reason: Faulted, Fault: s.failure.fault}, anyLane), nil
	}
	reached, err := s.goalOf(motion, false)
	if err != nil {
		return Stop{}, err
	}
	if w := s.run.current; w.ending && w.id == s.focus && motion != Continue {
		return Stop{Reason: WaveEnded}, nil
	}
	stop, lane := Stop{Reason: Interrupted}, anyLane
	err = s.run.until(ctx, func(w *waveState) bool {
		if found, at, ok := reached(w); ok {
			stop, lane = found, at
		} else if s.failure != nil && s.run.now == s.failure.time {
			stop = Stop{Reason: Faulted, Fault: s.failure.fault}
		}
		return stop.Reason != Interrupted
	})
	switch fault := s.run.outcome.Fault; {
	case err != nil:
		return Stop{}, err
	case !s.run.ended:
		return s.arrive(stop, lane), nil
	case fault == nil || fault.Wave == nil:
		return Stop{Reason: Ended}, nil
	default:
		// The waves are gone by now, so the fault is approached a second time.
		s.failure = &failure{fault, s.run.unfinished[WaveID{fault.Wave.Workgroup, fault.Wave.Wave}]}
		return s.seek(ctx, s.failure.time, Stop{Reason: Faulted, Fault: fault}, anyLane)
	}
}

// Backward goes to the latest earlier moment at which the motion would have stopped, or else to the start.
func (s *Session) Backward(ctx context.Context, motion Motion) (Stop, error) {
	reached, err := s.goalOf(motion, true)
	if err != nil {
		return Stop{}, err
	}
	origin := s.run.now
	if err := s.rewind(); err != nil {
		return Stop{}, err
	}
	latest, stop, lane := moment(0), Stop{Reason: AtStart}, anyLane
	err = s.run.until(ctx, func(w *waveState) bool {
		if s.run.now >= origin {
			return true
		}
		if found, at, ok := reached(w); ok {
			latest, stop, lane = s.run.now, found, at
		}
		return false
	})
	if err != nil {
		return Stop{}, err
	}
	if s.run.now < origin {
		return s.arrive(Stop{Reason: Interrupted}, anyLane), nil
	}
	return s.seek(ctx, latest, stop, lane)
}

// Time is how many wave instructions have run.
func (s *Session) Time() int64 { return int64(s.run.now) }

// Focus is the wave and lane that inspection and stepping are about.
func (s *Session) Focus() (WaveID, int) { return s.focus, s.lane }

// SetFocus chooses a running wave, and one of its lanes.
func (s *Session) SetFocus(id WaveID, lane int) error {
	w, err := s.wave(id)
	if err != nil {
		return err
	}
	if lane < 0 || lane >= w.Env.Lanes {
		return fmt.Errorf("a wave has lanes 0 to %d", w.Env.Lanes-1)
	}
	s.focus, s.lane = id, lane
	return nil
}

func (s *Session) wave(id WaveID) (*waveState, error) {
	live := s.run.live()
	if i := slices.IndexFunc(live, func(w *waveState) bool { return w.id == id }); i >= 0 {
		return live[i], nil
	}
	return nil, fmt.Errorf("%v: %w", id, ErrNoWave)
}
