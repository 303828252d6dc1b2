package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	jsoniter "github.com/json-iterator/go"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// listReader finds the objects in one file's JSON documents, holding only one item of a list at a time.
type listReader struct {
	ctx      context.Context
	snapshot *Snapshot
	// items counts the objects so far, to say where an error is.
	items int
	// sawKind is set once anything in the file has proved to be from Kubernetes.
	sawKind bool
	// untyped holds items that leave their kind to their list, as the API server's do, until the list names it.
	untyped [][]byte
	// open is set while the items of a list have been seen and its kind has not.
	open bool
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
func (h *header) read(it *jsoniter.Iterator, field string) bool {
	switch {
	case it.WhatIsNext() != jsoniter.StringValue:
		return false
	case strings.EqualFold(field, "kind"):
		h.kind = it.ReadString()
	case strings.EqualFold(field, "apiVersion"):
		h.apiVersion = it.ReadString()
	default:
		return false
	}
	return true
}

func (l *listReader) readJSON(in io.Reader) error {
	it := jsoniter.Parse(codec, in, 32<<10)
	for {
		var err error
		switch next := it.WhatIsNext(); {
		case next == jsoniter.ObjectValue:
			err = l.readDocument(it)
		case next == jsoniter.ArrayValue:
			err = l.readItems(it, header{})
		case next == jsoniter.NilValue:
			it.Skip()
		case errors.Is(it.Error, io.EOF):
			return nil
		case it.Error == nil:
			return errors.New("has text that is neither a Kubernetes object nor a list of them")
		}
		if err != nil {
			return err
		}
		if it.Error != nil {
			return fmt.Errorf("the JSON is cut short or damaged after %d objects (JSON has no comments or trailing commas): %w",
				l.items, withoutExcerpt(it.Error))
		}
	}
}

// readDocument reads a list or a single object. Which it is shows only when "items" comes, or does not.
func (l *listReader) readDocument(it *jsoniter.Iterator) (err error) {
	var h header
	isList, fields := false, map[string]jsoniter.RawMessage{}
	it.ReadObjectCB(func(it *jsoniter.Iterator, field string) bool {
		switch {
		case h.read(it, field):
		case strings.EqualFold(field, "items") && it.WhatIsNext() == jsoniter.ArrayValue:
			isList = true
			err = l.readItems(it, h.item())
		default:
			fields[field] = it.SkipAndReturnBytes()
		}
		return err == nil && it.Error == nil
	})
	if err != nil || it.Error != nil {
		return err
	}
	if isList || h.item() != (header{}) {
		return l.endList(h)
	}
	if h.kind == "" {
		return errNoKind
	}
	object, err := codec.Marshal(fields)
	if err != nil {
		return err
	}
	return l.add(h, object)
}

var errNoKind = errors.New("an object has no kind")

func (l *listReader) readItems(it *jsoniter.Iterator, lent header) (err error) {
	item := make([]byte, 0, 16<<10)
	it.ReadArrayCB(func(it *jsoniter.Iterator) bool {
		// Looking ahead also skips the space before the item.
		if it.WhatIsNext() != jsoniter.ObjectValue {
			it.ReportError("items", "expected an object")
			return false
		}
		if item = it.SkipAndAppendBytes(item[:0]); it.Error != nil {
			return false
		}
		switch h := headerOf(item); {
		case h.item() != (header{}):
			err = l.readDocument(jsoniter.ParseBytes(codec, item))
		case h.kind != "":
			err = l.add(h, item)
		case lent.kind != "":
			err = l.add(lent, item)
		default:
			l.untyped = append(l.untyped, slices.Clone(item))
		}
		return err == nil
	})
	return err
}

func headerOf(object []byte) (h header) {
	it := codec.BorrowIterator(object)
	defer codec.ReturnIterator(it)
	it.ReadObjectCB(func(it *jsoniter.Iterator, field string) bool {
		if !h.read(it, field) {
			it.Skip()
		}
		return h.kind == "" || h.apiVersion == ""
	})
	return h
}

func (l *listReader) endList(h header) error {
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
		return nil
	}
	// Unlike a List, an empty PodList says what the cluster has none of.
	l.snapshot.markRead(known(lent))
	for _, item := range untyped {
		if err := l.add(lent, item); err != nil {
			return err
		}
	}
	return nil
}

// known returns the header's resource. With no apiVersion to go by, a kind is taken for the built-in one.
func known(h header) Resource {
	r := h.resource()
	if h.apiVersion == "" {
		for _, builtIn := range Resources {
			if strings.HasPrefix(string(builtIn), string(r)+".") {
				return builtIn
			}
		}
	}
	return r
}

func (l *listReader) add(h header, object []byte) error {
	if err := l.ctx.Err(); err != nil {
		return err
	}
	l.items++
	l.sawKind = true
	r := known(h)
	err := l.snapshot.add(r, object)
	if !slices.Contains(Resources, r) {
		// Other kinds are only counted, and need not be shaped like ours.
		err = nil
	}
	return err
}

func (l *listReader) finish() error {
	switch {
	case l.open:
		// kubectl writes the kind after the items, and YAML that is cut between two lines still parses.
		return fmt.Errorf(`the list ends without its "kind: List", so it was cut short after %d objects`, l.items)
	case len(l.untyped) > 0:
		return errNoKind
	case !l.sawKind:
		return errors.New("is empty")
	}
	return nil
}
