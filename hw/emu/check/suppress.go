package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/internal/text"
)

// MaxSuppressionBytes is the size of the largest file of suppressions.
const MaxSuppressionBytes = 1 << 20

// Suppressions hide findings that are known.
type Suppressions []suppression

type suppression struct {
	checkers Set
	pattern  *regexp.Regexp
}

// ParseSuppressions reads lines of the form CHECKERS:PATTERN, with comments after #. A pattern matches part of a
// kernel's or function's name, or of FILE:LINE, in any site of a finding; a star in it stands for any text. An
// optional line "version 1" names this format. Its error wraps [hw.ErrInvalid].
func ParseSuppressions(data []byte) (list Suppressions, err error) {
	if len(data) > MaxSuppressionBytes {
		return nil, fmt.Errorf("%w: suppressions are limited to %d bytes", hw.ErrInvalid, MaxSuppressionBytes)
	}
	for i, line := range slices.Collect(text.Lines(string(text.Decode(data)))) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(strings.ToLower(line))
		if len(words) == 2 && words[0] == "version" && words[1] != "1" {
			return nil, fmt.Errorf("%w: line %d: this pumice reads version 1 of suppressions, not %s", hw.ErrInvalid, i+1, words[1])
		} else if len(words) == 0 || len(words) == 2 && words[0] == "version" {
			continue
		}
		s, err := parseSuppression(line)
		if err != nil {
			return nil, fmt.Errorf("%w, on line %d", err, i+1)
		}
		list = append(list, s)
	}
	return list, nil
}

func parseSuppression(line string) (s suppression, err error) {
	checkers, pattern, _ := strings.Cut(line, ":")
	pattern = strings.TrimSpace(pattern)
	if pattern == "" {
		return s, fmt.Errorf("%w: a suppression is CHECKERS:PATTERN, such as race:scan.h:42", hw.ErrInvalid)
	}
	if s.checkers, err = ParseSet(strings.TrimSpace(checkers)); err != nil {
		return s, err
	}
	expression := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	if last := pattern[len(pattern)-1]; last >= '0' && last <= '9' {
		expression += `\b` // line 4 is not line 42
	}
	if s.pattern, err = regexp.Compile(expression); err != nil {
		return s, fmt.Errorf("%w: the pattern is not valid text", hw.ErrInvalid)
	}
	return s, nil
}

// Hides reports whether any suppression matches a finding.
func (list Suppressions) Hides(f *Finding) bool {
	for _, s := range list {
		if s.checkers&f.Checker == 0 {
			continue
		}
		for _, site := range f.Sites {
			if s.pattern.MatchString(site.Kernel) {
				return true
			}
			for _, frame := range site.Frames {
				if s.pattern.MatchString(frame.Function) || frame.File != "" && s.pattern.MatchString(fmt.Sprint(frame.File, ":", frame.Line)) {
					return true
				}
			}
		}
	}
	return false
}
