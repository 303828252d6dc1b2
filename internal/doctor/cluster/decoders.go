package cluster

import (
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"sync"
)

// decoders decodes a file's objects on all cores, while the file is still being read.
type decoders struct {
	queue   chan *item
	workers sync.WaitGroup
	// items are in the order of the file.
	items []*item
}

type item struct {
	resource Resource
	data     []byte
	// line is where the item ends in a JSON file.
	line int

	key    Key
	object any
	err    error
}

func startDecoders(s *Snapshot) *decoders {
	d := &decoders{queue: make(chan *item, 64)}
	for range runtime.GOMAXPROCS(0) {
		d.workers.Go(func() {
			for it := range d.queue {
				it.decode(s)
			}
		})
	}
	return d
}

func (d *decoders) add(r Resource, data []byte, line int) {
	it := &item{resource: r, data: slices.Clone(data), line: line}
	d.items = append(d.items, it)
	d.queue <- it
}

func (it *item) decode(s *Snapshot) {
	it.key, it.object, it.err = s.decodeNamed(it.resource, it.data)
	if syntax, ok := errors.AsType[*json.SyntaxError](it.err); ok {
		it.err = malformed(it.line, "in the object that ends there, "+syntax.Error())
	} else if it.err != nil && !it.resource.decoded() {
		// Other kinds are only counted, and need not be shaped like ours.
		it.resource, it.err = "", nil
	}
	it.data = nil
}

// wait stops the workers, and returns the first error in the file.
func (d *decoders) wait() error {
	close(d.queue)
	d.workers.Wait()
	for _, it := range d.items {
		if it.err != nil {
			return it.err
		}
	}
	return nil
}

// kinds returns those of the file's resources whose content doctor reads.
func (d *decoders) kinds() (kinds []Resource) {
	for _, it := range d.items {
		if it.resource.decoded() && !slices.Contains(kinds, it.resource) {
			kinds = append(kinds, it.resource)
		}
	}
	return kinds
}
