package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxObject bounds what is held in memory at once. The API server stores no object over 3 MiB.
const maxObject = 64 << 20

var (
	errCutShort = errors.New("the JSON is cut short")
	errTooLarge = fmt.Errorf("one object, or a YAML list in flow style, is over the limit of %d MiB", maxObject>>20)
)

// scanner cuts a stream of JSON into values and drops the space between tokens, which is most of what kubectl
// writes. It follows only strings and brackets, and leaves the rest to encoding/json. A json.Decoder would run every
// byte of a dump's gigabytes through its parser four times.
type scanner struct {
	// in is nil if all the input is in rest.
	in           io.Reader
	buffer, rest []byte
	newlines     int
	// err is the first error. After it, the scanner acts as at the end of its input.
	err error
}

// fill reports whether there is more input.
func (s *scanner) fill() bool {
	if len(s.rest) == 0 && s.in != nil && s.err == nil {
		if s.buffer == nil {
			s.buffer = make([]byte, 64<<10)
		}
		n, err := io.ReadAtLeast(s.in, s.buffer, 1)
		if s.rest = s.buffer[:n]; !errors.Is(err, io.EOF) {
			s.err = err
		}
	}
	return len(s.rest) > 0 && s.err == nil
}

func (s *scanner) fail(err error) { s.err = cmp.Or(s.err, err) }

func (s *scanner) malformed(what string) { s.fail(malformed(s.newlines+1, what)) }

func malformed(line int, what string) error {
	return fmt.Errorf("near line %d: %s (JSON has no comments or trailing commas)", line, what)
}

// peek returns the first byte of the next token, or 0 at the end.
func (s *scanner) peek() byte {
	for s.fill() {
		switch s.rest[0] {
		case '\n':
			s.newlines++
		case ' ', '\t', '\r':
		default:
			return s.rest[0]
		}
		s.rest = s.rest[1:]
	}
	return 0
}

// nextIs reports whether the next token starts with c, as it must.
func (s *scanner) nextIs(c byte) bool {
	if next := s.peek(); next != c && len(s.rest) == 0 {
		s.fail(errCutShort)
	} else if next != c {
		s.malformed(fmt.Sprintf("%q in place of %q", next, c))
	}
	return s.err == nil
}

func (s *scanner) take(c byte) {
	if s.nextIs(c) {
		s.rest = s.rest[1:]
	}
}

// each calls member at each member of an object or an array, until it returns false. member must consume it.
func (s *scanner) each(open, end byte, member func() bool) {
	if s.take(open); s.peek() != end {
		for s.err == nil {
			if !member() {
				return
			}
			if s.peek() != ',' {
				break
			}
			s.take(',')
		}
	}
	s.take(end)
}

// fields calls field at each value of an object, as each does.
func (s *scanner) fields(field func(name string) bool) {
	s.each('{', '}', func() bool {
		name := s.text()
		s.take(':')
		return s.err == nil && field(name)
	})
}

func (s *scanner) text() (text string) {
	if s.nextIs('"') {
		s.fail(json.Unmarshal(s.appendString(nil), &text))
	}
	return text
}

// appendValue appends the next value, without its space and with null in place of what is unread.
func (s *scanner) appendValue(to []byte) []byte {
	// lastString is where the latest key or other string starts; dropFrom, where an unread value does.
	depth, lastString, dropFrom, dropDepth := 0, len(to), 0, -1
	for s.peek(); len(s.rest) > 0 || s.fill(); {
		switch c := s.rest[0]; c {
		case '"':
			lastString = len(to)
			to = s.appendString(to)
		case ' ', '\t', '\r', '\n':
			s.skipIndent()
		case '{', '[':
			if dropDepth < 0 && isUnread(to[lastString:]) {
				dropFrom, dropDepth = len(to), depth
			}
			to, s.rest, depth = append(to, c), s.rest[1:], depth+1
		case '}', ']':
			if depth == 0 {
				return to
			}
			if to, s.rest, depth = append(to, c), s.rest[1:], depth-1; depth == dropDepth {
				to, lastString, dropDepth = append(to[:dropFrom], "null"...), dropFrom, -1
			}
			if depth == 0 {
				return to
			}
		default:
			if depth == 0 && c == ',' {
				return to
			}
			to, s.rest = append(to, c), s.rest[1:]
		}
		if len(to) > maxObject {
			s.fail(errTooLarge)
			return to
		}
	}
	s.fail(errCutShort)
	return to
}

// isUnread names the bulky fields that no check reads, which are half of a pod. Only lists and objects are dropped,
// so a label or an annotation of the same name is safe.
func isUnread(keyAndColon []byte) bool {
	switch string(keyAndColon) {
	case `"managedFields":`, `"volumeMounts":`, `"projected":`, `"securityContext":`, `"valueFrom":`,
		`"livenessProbe":`, `"readinessProbe":`, `"startupProbe":`, `"state":`, `"lastState":`, `"images":`:
		return true
	}
	return false
}

func (s *scanner) skipIndent() {
	rest := s.rest[1:]
	if s.rest[0] == '\n' {
		s.newlines++
	}
	for len(rest) >= 4 && string(rest[:4]) == "    " {
		rest = rest[4:]
	}
	s.rest = rest
}

// appendString appends the string that starts here, with its quotes.
func (s *scanner) appendString(to []byte) []byte {
	to, s.rest = append(to, '"'), s.rest[1:]
	for len(to) <= maxObject {
		if !s.fill() {
			s.fail(errCutShort)
			return to
		}
		quote := bytes.IndexByte(s.rest, '"')
		if quote < 0 {
			to, s.rest = append(to, s.rest...), nil
			continue
		}
		to, s.rest = append(to, s.rest[:quote+1]...), s.rest[quote+1:]
		backslashes := 0
		for to[len(to)-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return to
		}
	}
	s.fail(errTooLarge)
	return to
}
