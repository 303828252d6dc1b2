package cluster

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"runtime"
	"strconv"

	"sigs.k8s.io/yaml"
)

// partSize is where a long list is cut between two items. The YAML parser needs many times the memory of its input,
// and kubectl writes a whole cluster as one document.
const partSize = 1 << 20

var (
	documentMark = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	itemsKey     = regexp.MustCompile(`^items:\s*(#.*)?$`)
	lineNumber   = regexp.MustCompile(`line \d+`)
)

// readYAML hands each document to use as JSON, in order; a long list goes in several parts. Parsing is the slow step,
// so the parts are converted on all cores.
func readYAML(in io.Reader, use func(json []byte) error) error {
	s := yamlSplitter{use: use}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxObject)
	for lines.Scan() {
		if err := s.addLine(lines.Bytes()); err != nil {
			return err
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return errTooLarge
	} else if err != nil {
		return err
	}
	if err := s.flush(""); err != nil {
		return err
	}
	return s.deliver(0)
}

type converted struct {
	json []byte
	err  error
}

type yamlSplitter struct {
	use        func(json []byte) error
	part       []byte
	converting []chan converted
	// lines counts the lines read; skipped, those that come before the part.
	lines, skipped int
	// inItems is set under the top-level "items:", and dash is how each of them starts.
	inItems bool
	dash    []byte
	// header has the document's apiVersion and kind so far, which each of its parts repeats.
	header string
}

func (s *yamlSplitter) addLine(line []byte) (err error) {
	content := bytes.TrimLeft(line, " ")
	switch indented := len(content) < len(line); {
	case len(content) == 0 || content[0] == '#':
	case !indented && content[0] == '%':
		// A directive belongs to the next document, and none changes how kubectl's YAML is read.
		line = nil
	case !indented && documentMark.Match(line):
		err = s.flush("")
		s.inItems, s.header, line = false, "", line[3:]
	case !indented && content[0] != '-':
		s.inItems, s.dash = itemsKey.Match(line), nil
		if bytes.HasPrefix(line, []byte("apiVersion:")) || bytes.HasPrefix(line, []byte("kind:")) {
			s.header += string(line) + "\n"
		}
	case s.inItems && s.dash == nil:
		s.dash = append(bytes.Repeat([]byte(" "), len(line)-len(content)), "- "...)
	case s.inItems && len(s.part) > partSize && bytes.HasPrefix(line, s.dash):
		err = s.flush(s.header + "items:\n")
	}
	s.lines++
	s.part = append(append(s.part, line...), '\n')
	if len(s.part) > maxObject {
		return errTooLarge
	}
	return err
}

// flush has the part converted, and starts the next with the given lines.
func (s *yamlSplitter) flush(next string) error {
	part, skipped, result := s.part, s.skipped, make(chan converted, 1)
	go func() {
		json, err := toJSON(part, skipped)
		result <- converted{json, err}
	}()
	s.converting = append(s.converting, result)
	s.part = []byte(next)
	s.skipped = s.lines - bytes.Count(s.part, []byte("\n"))
	if len(part) > 2*partSize {
		// Several such parts at once would take too much memory.
		return s.deliver(0)
	}
	return s.deliver(runtime.GOMAXPROCS(0))
}

// deliver hands on the oldest parts, until only so many are still being converted.
func (s *yamlSplitter) deliver(left int) error {
	for len(s.converting) > left {
		part := <-s.converting[0]
		s.converting = s.converting[1:]
		if part.err == nil && string(part.json) != "null" {
			part.err = s.use(part.json)
		}
		if part.err != nil {
			return part.err
		}
	}
	return nil
}

// toJSON converts a part that comes after the given number of lines.
func toJSON(part []byte, skipped int) ([]byte, error) {
	json, err := yaml.YAMLToJSONStrict(part)
	if err != nil {
		return nil, errors.New(lineNumber.ReplaceAllStringFunc(err.Error(), func(line string) string {
			n, _ := strconv.Atoi(line[len("line "):])
			return "line " + strconv.Itoa(n+skipped)
		}) + joinedHint(part))
	}
	return json, nil
}

// joinedHint explains the duplicate keys that come of appending one dump to another. A lenient parser would keep
// only the last of them.
func joinedHint(part []byte) string {
	if bytes.Count(append([]byte("\n"), part...), []byte("\napiVersion:")) > 1 {
		return "\nTwo documents are joined: put a line with --- between them, or pass them as separate files."
	}
	return ""
}
