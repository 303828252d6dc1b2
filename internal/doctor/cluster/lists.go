package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// listReader finds the objects in one file's JSON documents, without holding a whole list.
type listReader struct {
	ctx      context.Context
	snapshot *Snapshot
	decoders *decoders
	coverage *coverage
	// lists has, for each list that has ended, its resource if it names one, and where its items end.
	lists []listEnd
	// sawKind is set once anything in the file has proved to be from Kubernetes.
	sawKind bool
	// untyped holds items that leave their kind to their list, as the API server's do, until the list names it.
	untyped [][]byte
	// open is set while the items of a list have been seen and its kind has not.
	open bool
}

type listEnd struct {
	of  Resource
	end int
}

// header is what an object or a list says that it is.
type header struct{ apiVersion, kind string }

func (h header) resource() Resource {
	plural, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(h.apiVersion, h.kind))
	return Resource(strings.ToLower(plural.GroupResource().String()))
}

// item returns the header that a list such as PodList lends to its items.
func (h header) item() header {
	kind, isList := strings.CutSuffix(strings.ToLower(h.kind), "list")
	if !isList {
		return header{}
	}
	return header{h.apiVersion, kind}
}

// read takes the value of the field if it belongs to the header.
func (h *header) read(s *scanner, field string) bool {
	switch {
	case s.peek() != '"':
		return false
	case strings.EqualFold(field, "kind"):
		h.kind = s.text()
	case strings.EqualFold(field, "apiVersion"):
		h.apiVersion = s.text()
	default:
		return false
	}
	return true
}

func headerOf(object []byte) (h header) {
	s := &scanner{rest: object}
	s.fields(func(field string) bool {
		if !h.read(s, field) {
			s.appendValue(nil)
		}
		return h.kind == "" || h.apiVersion == ""
	})
	return h
}

var errNoKind = errors.New("an object has no kind")

func (l *listReader) readJSON(s *scanner) error {
	for s.err == nil {
		switch s.peek() {
		case '{':
			l.readDocument(s)
		case '[':
			l.readItems(s, header{})
		default:
			if len(s.rest) == 0 {
				return s.err
			}
			s.fail(errors.New("the file has text that is neither a Kubernetes object nor a list of them"))
		}
	}
	return s.err
}

// readDocument reads a list or a single object. Which it is shows only when "items" comes, or does not.
func (l *listReader) readDocument(s *scanner) {
	var h header
	isList, fields := false, map[string]json.RawMessage{}
	s.fields(func(field string) bool {
		switch {
		case h.read(s, field):
		case strings.EqualFold(field, "items") && s.peek() == '[':
			isList = true
			l.readItems(s, h.item())
		default:
			fields[field] = s.appendValue(nil)
		}
		return true
	})
	if s.err != nil {
		return
	}
	switch object, err := json.Marshal(fields); {
	case err != nil:
		s.malformed(cmp.Or(errors.Unwrap(err), err).Error())
	case isList || h.item() != (header{}):
		s.fail(l.endList(s, h))
	case h.kind == "":
		s.fail(errNoKind)
	default:
		l.add(s, h, object)
	}
}

func (l *listReader) readItems(s *scanner, lent header) {
	var item []byte
	s.each('[', ']', func() bool {
		if !s.nextIs('{') {
			return false
		}
		if item = s.appendValue(item[:0]); s.err != nil {
			return false
		}
		switch h := headerOf(item); {
		case h.item() != (header{}):
			s.fail(l.readJSON(&scanner{rest: item}))
		case h.kind != "":
			l.add(s, h, item)
		case lent.kind != "":
			l.add(s, lent, item)
		case !json.Valid(item):
			s.malformed("the object that ends here is not valid")
		default:
			l.untyped = append(l.untyped, slices.Clone(item))
		}
		return true
	})
}

func (l *listReader) endList(s *scanner, h header) error {
	if l.open = h.kind == ""; l.open {
		// A long YAML list arrives in parts, and only the last has the kind.
		return nil
	}
	l.sawKind = true
	untyped, lent := l.untyped, h.item()
	l.untyped = nil
	if lent.kind == "" {
		if len(untyped) > 0 && strings.EqualFold(h.kind, "List") {
			return errNoKind
		}
		l.lists = append(l.lists, listEnd{end: len(l.decoders.items)})
		return nil
	}
	for _, item := range untyped {
		l.add(s, lent, item)
	}
	l.lists = append(l.lists, listEnd{known(lent), len(l.decoders.items)})
	return nil
}

// store puts the objects of a file that was read whole in the snapshot.
func (l *listReader) store() {
	for _, it := range l.decoders.items {
		if it.resource != "" {
			l.snapshot.markRead(it.resource)
			l.snapshot.objects[it.resource][it.key] = it.object
		}
	}
	start := 0
	for _, list := range l.lists {
		// Unlike a List, an empty PodList says what the cluster has none of.
		if list.of != "" {
			l.snapshot.markRead(list.of)
		}
		l.coverage.addList(list.of, l.decoders.items[start:list.end])
		start = list.end
	}
}

// known returns the header's resource. With no apiVersion to go by, a kind is taken for the built-in one.
func known(h header) Resource {
	r := h.resource()
	if h.apiVersion == "" {
		for _, builtIn := range slices.Concat(Resources, Optional) {
			if strings.HasPrefix(string(builtIn), string(r)+".") {
				return builtIn
			}
		}
	}
	return r
}

func (l *listReader) add(s *scanner, h header, object []byte) {
	l.sawKind = true
	l.decoders.add(known(h), object, s.newlines+1)
	s.fail(l.ctx.Err())
}

// check reports a file that was cut short or holds nothing.
func (l *listReader) check() error {
	switch {
	case l.open:
		// kubectl writes the kind after the items, and YAML that is cut between two lines still parses.
		return fmt.Errorf(`the list ends without its "kind: List", so it was cut short after %d objects`, len(l.decoders.items))
	case len(l.untyped) > 0:
		return errNoKind
	case !l.sawKind:
		return errEmpty
	}
	return nil
}
