//go:build linux && (amd64 || arm64)

package procmem

import (
	"encoding/binary"
	"runtime/debug"

	"github.com/pumice-gpu/pumice/hw/emu/internal/mem"
	"github.com/pumice-gpu/pumice/internal/agent"
)

// Update implements [mem.Host]. An operation that the agent lacks goes as a guess at the word's value, with what
// should replace it. The agent stops at a wrong guess, and the rest is sent again.
func (p *Process) Update(updates []mem.Update) error {
	var requests []agent.Update
	guesses := map[word]uint64{}
	for batch := len(agent.Mailbox{}.Updates); len(updates) > 0; {
		requests = requests[:0]
		for i := range updates[:min(batch, len(updates))] {
			request, err := p.request(&updates[i], guesses)
			if err != nil {
				return err
			}
			requests = append(requests, request)
		}
		done, err := p.apply(requests)
		if err != nil {
			return err
		}
		for i := range updates[:done] {
			updates[i].Done(requests[i].Old)
		}
		clear(guesses)
		updates = updates[done:]
		if done < len(requests) {
			updates[0].Op, guesses[wordOf(&requests[done])] = agent.Expect, requests[done].Old
		}
		batch = min(2*done+1, len(agent.Mailbox{}.Updates)) // what follows a wrong guess is prepared in vain
	}
	return nil
}

type word struct {
	addr  uint64
	bytes uint32
}

func wordOf(u *agent.Update) word { return word{u.Addr, u.Bytes} }

// request keeps guesses as they will be after the update.
func (p *Process) request(u *mem.Update, guesses map[word]uint64) (request agent.Update, err error) {
	request = u.Update
	old, guessed := guesses[wordOf(&request)]
	if !guessed && u.Op != agent.Expect {
		return request, nil
	}
	if !guessed {
		old, err = p.load(&request)
	}
	next := u.Apply(old)
	guesses[wordOf(&request)] = next
	if u.Op == agent.Expect {
		request.Data, request.Second = next, old
	}
	return request, err
}

func (p *Process) load(u *agent.Update) (uint64, error) {
	var raw [8]byte
	_, err := p.Read(u.Addr, raw[:u.Bytes])
	return binary.LittleEndian.Uint64(raw[:]), err
}

// apply is [agent.Apply] in the process.
func (p *Process) apply(requests []agent.Update) (done int, err error) {
	if p.isSelf {
		return applyHere(requests)
	}
	served, err := p.mailbox.call(p, func(m *agent.Mailbox) {
		m.PatchCount, m.UpdateCount = 0, uint32(copy(m.Updates[:], requests))
	}, func(m *agent.Mailbox) {
		done = min(int(m.Done), len(requests))
		for i := range requests[:min(done+1, len(requests))] {
			requests[i].Old = m.Updates[i].Old
		}
	})
	if served || err != nil {
		return done, err
	}
	if !p.mailbox.hasAgent() && p.NoAgent != nil {
		p.NoAgent()
	}
	return p.applyFromOutside(requests)
}

func applyHere(requests []agent.Update) (done int, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = mem.ErrUnmapped
		}
	}()
	return agent.Apply(requests), nil
}

// applyFromOutside is atomic only while no thread of the process runs.
func (p *Process) applyFromOutside(requests []agent.Update) (done int, err error) {
	for i := range requests {
		u := &requests[i]
		if u.Old, err = p.load(u); err != nil {
			return i, err
		}
		next, accepts := u.Next(u.Old)
		if !accepts {
			return i, nil
		}
		if err := p.Write(u.Addr, binary.LittleEndian.AppendUint64(nil, next)[:u.Bytes]); err != nil {
			return i, err
		}
	}
	return len(requests), nil
}
