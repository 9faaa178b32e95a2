package scenario

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gatebench/internal/config"
	"gatebench/internal/message"
)

// vegeta's own readers take a comment between two targets for the start of a header, lose a last line that
// has no line end, and give no line numbers, so its two formats are read here.

const maxTargetsFile = 64 << 20

// bodyFiles reads each @file once, however many targets name it.
type bodyFiles struct {
	byPath map[string][]byte
	total  int
}

func (b *bodyFiles) read(path string) (body []byte, err error) {
	body, known := b.byPath[path]
	if !known {
		body, err = config.ReadFile(path, maxAllBodies)
		b.byPath[path] = body
	}
	if b.total += len(body); b.total > maxAllBodies {
		return nil, errors.New("the targets' bodies add up to more than the limit of 256 MiB")
	}
	return body, err
}

func readTargets(path string, bodies *bodyFiles, secrets *Secrets) ([]Request, error) {
	text, err := config.ReadText(path, maxTargetsFile)
	if err != nil {
		return nil, err
	}
	requests, err := parseTargets(text, secrets, func(name string) ([]byte, error) { return bodies.read(config.Path(filepath.Dir(path), name)) })
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return requests, nil
}

type targetsParser struct {
	requests []Request
	secrets  *Secrets
	readBody func(name string) ([]byte, error)
	// next holds the name and weight that comments give the coming target.
	next Request
}

func parseTargets(text []byte, secrets *Secrets, readBody func(name string) ([]byte, error)) ([]Request, error) {
	p := targetsParser{secrets: secrets, readBody: readBody}
	for number, line := range config.Lines(text) {
		if err := p.line(line); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if len(p.requests) > maxRequests {
			return nil, fmt.Errorf("line %d: more than the limit of %d targets", number, maxRequests)
		}
	}
	if len(p.requests) == 0 {
		return nil, errors.New("has no targets")
	}
	return p.requests, nil
}

var (
	requestLine = regexp.MustCompile(`^([A-Za-z-]+)\s+([^:\s].*?)(?:\s+HTTP/[\d.]+)?$`)
	directive   = regexp.MustCompile(`^#\s*(name|weight):\s*(.+)$`)
)

func (p *targetsParser) line(line string) error {
	switch {
	case line == "":
		return nil
	case line[0] == '#':
		return p.comment(line)
	case line[0] == '{':
		return p.jsonTarget(line)
	}
	if match := requestLine.FindStringSubmatch(line); match != nil {
		return p.add(match[1], match[2])
	}
	name, value, isHeader := strings.Cut(line, ":")
	if len(p.requests) == 0 || line[0] != '@' && (!isHeader || strings.HasPrefix(value, "//")) {
		return errors.New("expected a method and a URL, as in GET http://localhost/path; after it, headers and then @FILE for a body")
	}
	if line[0] != '@' {
		return p.addField(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	request := &p.requests[len(p.requests)-1]
	if request.Body != nil {
		return errors.New("this target already has a body")
	}
	var err error
	request.Body, err = p.readBody(strings.TrimSpace(line[1:]))
	return err
}

func (p *targetsParser) comment(line string) (err error) {
	switch match := directive.FindStringSubmatch(line); {
	case match == nil:
	case match[1] == "name":
		p.next.Name = match[2]
	default:
		if p.next.Weight, err = strconv.Atoi(match[2]); err != nil || p.next.Weight == 0 {
			return fmt.Errorf("weight %q is not a whole number above 0", match[2])
		}
	}
	return nil
}

func (p *targetsParser) add(method, address string) error {
	request := p.next
	p.next = Request{}
	err := config.First(p.secrets.noteURL(address), request.aim(method, address), config.Between("weight", request.Weight, 0, maxWeight))
	if request.Name != "" {
		err = config.First(err, checkName(request.Name))
	}
	p.requests = append(p.requests, request)
	return flatten(err)
}

// flatten keeps a fault inside this file from being taken for a key of the scenario.
func flatten(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(err.Error())
}

func (p *targetsParser) addField(name, value string) error {
	request := &p.requests[len(p.requests)-1]
	request.Header = message.Add(request.Header, name, config.Expand(value))
	return config.First(p.secrets.note(name, value), checkField(name, config.Expand(value)))
}

func (p *targetsParser) jsonTarget(line string) error {
	var target struct {
		Method, URL, Name string
		Header            http.Header
		Body              []byte
		Weight            *int
	}
	if err := json.Unmarshal([]byte(line), &target); err != nil {
		return fmt.Errorf("expected one JSON target on the line, with any body in base64: %w", err)
	}
	p.next.Name = cmp.Or(target.Name, p.next.Name)
	if target.Weight != nil {
		if p.next.Weight = *target.Weight; *target.Weight == 0 {
			return errors.New("weight must be above 0")
		}
	}
	p.next.Body = target.Body
	err := p.add(target.Method, target.URL)
	for _, name := range slices.Sorted(maps.Keys(target.Header)) {
		for _, value := range target.Header[name] {
			err = config.First(err, p.addField(name, value))
		}
	}
	return err
}
