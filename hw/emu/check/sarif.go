package check

import (
	"cmp"
	"encoding/json"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"
)

// The parts of SARIF 2.1.0 that findings need.
type (
	sarifText struct {
		Text string `json:"text"`
	}
	sarifLocation struct {
		Physical sarifPhysical  `json:"physicalLocation"`
		Logical  []sarifLogical `json:"logicalLocations,omitempty"`
		Message  *sarifText     `json:"message,omitempty"`
	}
	sarifPhysical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			Line   int `json:"startLine"`
			Column int `json:"startColumn,omitempty"`
		} `json:"region"`
	}
	sarifLogical struct {
		Name string `json:"fullyQualifiedName"`
	}
	sarifFrame struct {
		Location sarifLocation `json:"location"`
	}
	sarifStack struct {
		Message sarifText    `json:"message"`
		Frames  []sarifFrame `json:"frames"`
	}
	sarifResult struct {
		Rule      string          `json:"ruleId"`
		Level     string          `json:"level"`
		Message   sarifText       `json:"message"`
		Count     uint64          `json:"occurrenceCount,omitempty"`
		Locations []sarifLocation `json:"locations,omitempty"`
		Related   []sarifLocation `json:"relatedLocations,omitempty"`
		Stacks    []sarifStack    `json:"stacks,omitempty"`
	}
	sarifRule struct {
		ID string `json:"id"`
	}
	sarifInvocation struct {
		CommandLine string `json:"commandLine,omitempty"`
		Successful  bool   `json:"executionSuccessful"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
)

// locate always gives a file and a line, without which GitHub refuses the whole upload. Code with no source gets a file that
// is named after its kernel.
func locate(frame Frame, site *Site) (l sarifLocation) {
	if frame.Function != "" {
		l.Logical = []sarifLogical{{frame.Function}}
	}
	uri := url.URL{Path: frame.File}
	if frame.File == "" {
		name, _, _ := strings.Cut(cmp.Or(site.Kernel, "copy-engine"), "(")
		if site.OnHost {
			name = "host"
		}
		uri.Path = "no-source/" + name
	} else if path.IsAbs(frame.File) {
		uri.Scheme = "file"
	}
	l.Physical.Artifact.URI = uri.String()
	l.Physical.Region.Line = max(frame.Line, 1)
	l.Physical.Region.Column = frame.Column
	return l
}

// WriteSARIF writes findings as SARIF 2.1.0, with the command that repeats them.
func WriteSARIF(w io.Writer, findings []Finding, command string) error {
	run := sarifRun{Invocations: []sarifInvocation{{command, true}}, Results: []sarifResult{}}
	run.Tool.Driver.Name = "pumice"
	for _, name := range names {
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, sarifRule{name})
	}
	for _, f := range findings {
		r := sarifResult{Rule: f.Checker.String(), Level: "error", Message: sarifText{f.Message}, Count: f.Count}
		if f.Allocation != nil {
			r.Message.Text += "; " + f.Allocation.String()
		}
		for i, site := range f.Sites {
			stack := sarifStack{Message: sarifText{site.summary()}, Frames: []sarifFrame{}}
			for _, frame := range site.Frames {
				stack.Frames = append(stack.Frames, sarifFrame{locate(frame, &site)})
			}
			var blamed Frame
			if len(site.Frames) > 0 {
				blamed = site.Frames[max(slices.IndexFunc(site.Frames, func(f Frame) bool { return f.Line > 0 }), 0)]
			}
			place := locate(blamed, &site)
			place.Message = &stack.Message
			if i == 0 {
				r.Locations = append(r.Locations, place)
			} else {
				r.Related = append(r.Related, place)
			}
			r.Stacks = append(r.Stacks, stack)
		}
		run.Results = append(run.Results, r)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}
