//go:build linux && (amd64 || arm64)

package job

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/native"
	"github.com/pumice-gpu/pumice/internal/signals"
)

// A standIn gives the program each signal that it would have had in this process's place, and no other.
type standIn struct {
	witness    *native.Helper
	inherited  signals.Inheritance
	received   chan os.Signal
	own        chan os.Signal // those that are about this process itself
	stops      chan unix.Signal
	interrupts chan unix.Signal
	closed     chan struct{}
}

// ownSignals come from Go's scheduler, or from this process's own children, files and terminal.
var ownSignals = []unix.Signal{unix.SIGCHLD, unix.SIGURG, unix.SIGPIPE, unix.SIGXFSZ, unix.SIGTTIN, unix.SIGTTOU}

func newStandIn() (*standIn, error) {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, orphans go to init as usual
	witness, err := native.Witness.Start(syscall.SysProcAttr{})
	if err != nil {
		return nil, err
	}
	if _, err := witness.Socket.Read(make([]byte, 1)); err != nil { // it is ready
		return nil, errors.Join(err, witness.Socket.Close())
	}
	s := &standIn{
		witness: witness, inherited: signals.Inherited(),
		received: make(chan os.Signal, signals.Last), own: make(chan os.Signal, 1),
		stops: make(chan unix.Signal, 1), interrupts: make(chan unix.Signal, 1), closed: make(chan struct{}),
	}
	s.listen()
	return s, nil
}

func (s *standIn) listen() {
	for number := unix.Signal(1); number <= signals.Last; number++ {
		if !slices.Contains(ownSignals, number) {
			signal.Notify(s.received, number)
		}
	}
	signal.Notify(s.own, unix.SIGCHLD, unix.SIGURG, unix.SIGPIPE) // a closed pipe must not end the server
}

// prepare makes the program inherit what this process did. Until begin, this process ignores those signals too.
func (s *standIn) prepare() {
	for _, ignored := range s.inherited.Ignored {
		signal.Ignore(ignored)
	}
	s.inherited.Block()
}

func (s *standIn) begin(program *os.Process, ended <-chan struct{}) {
	s.listen()
	for range len(s.received) {
		early := (<-s.received).(unix.Signal)
		s.wentToGroup(early)
		s.noteInterrupt(early)
		_ = program.Signal(early) // it may have ended
	}
	go s.relay(program, ended)
}

func (s *standIn) relay(program *os.Process, ended <-chan struct{}) {
	suspending := false
	for {
		select {
		case received := <-s.received:
			number := received.(unix.Signal)
			suspending = number == unix.SIGTSTP || suspending && number != unix.SIGCONT
			select {
			case <-ended:
			default:
				s.pass(number, program)
			}
			s.noteInterrupt(number)
		case number := <-s.stops:
			// A shell gets its terminal back only when this process stops. Whoever stops the program with SIGSTOP will
			// also continue it alone.
			if number == unix.SIGTSTP || number == unix.SIGSTOP && suspending {
				signals.Raise(unix.SIGTSTP)
			}
		case <-s.closed:
			return
		}
	}
}

func (s *standIn) pass(number unix.Signal, program *os.Process) {
	group, _ := unix.Getpgid(program.Pid) // it fails only for a program that has ended
	switch {
	case !s.wentToGroup(number):
		_ = program.Signal(number)
	case group == program.Pid && unix.Getpgrp() == unix.Getpid():
		// The program has made itself a leader. In this process's place it would have been one already, of this very group.
		_ = unix.Kill(-group, number)
	}
}

// wentToGroup asks the witness. Linux signals a group's newest members first, so the witness has had it by now.
func (s *standIn) wentToGroup(number unix.Signal) bool {
	message := []byte{byte(number)}
	_ = s.witness.Socket.SetDeadline(time.Now().Add(5 * time.Second)) // somebody may have stopped it
	_, err := s.witness.Socket.Write(message)
	if err == nil {
		_, err = s.witness.Socket.Read(message)
	}
	return err == nil && message[0] != 0
}

func (s *standIn) noteInterrupt(number unix.Signal) {
	if slices.Contains([]unix.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM}, number) && !slices.Contains(s.inherited.Ignored, number) {
		select {
		case s.interrupts <- number:
		default:
		}
	}
}

func (s *standIn) close() {
	signal.Stop(s.received)
	close(s.closed)
	_ = s.witness.Socket.Close() // that ends it
	select {
	case <-s.witness.Ended:
	case <-time.After(time.Second): // somebody has stopped it
	}
}
