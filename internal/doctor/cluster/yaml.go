package cluster

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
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

// readYAML hands each document to use as JSON; a long list goes in several parts.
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
	return s.flush("")
}

type yamlSplitter struct {
	use  func(json []byte) error
	part []byte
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

// flush converts the part, and starts the next with the given lines.
func (s *yamlSplitter) flush(next string) error {
	json, err := yaml.YAMLToJSONStrict(s.part)
	if err != nil {
		return errors.New(lineNumber.ReplaceAllStringFunc(err.Error(), func(line string) string {
			n, _ := strconv.Atoi(line[len("line "):])
			return "line " + strconv.Itoa(n+s.skipped)
		}) + joinedHint(s.part))
	}
	s.part = append(s.part[:0], next...)
	s.skipped = s.lines - bytes.Count(s.part, []byte("\n"))
	if string(json) == "null" {
		return nil
	}
	return s.use(json)
}

// joinedHint explains the duplicate keys that come of appending one dump to another. A lenient parser would keep
// only the last of them.
func joinedHint(part []byte) string {
	if bytes.Count(append([]byte("\n"), part...), []byte("\napiVersion:")) > 1 {
		return "\nTwo documents are joined: put a line with --- between them, or pass them as separate files."
	}
	return ""
}
