package auto

import (
	"io"
	"os"

	"github.com/pumice-gpu/pumice/hw/emu/check"
)

func (o *Options) setCheckers(list string) (err error) {
	o.Check.Checkers, err = check.ParseSet(list)
	return err
}

func (o *Options) readSuppressions(path string) error {
	o.inputs = append(o.inputs, path)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, check.MaxSuppressionBytes+1))
	if err == nil {
		o.Check.Suppress, err = check.ParseSuppressions(text)
	}
	return err
}
