package cluster

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// kubectl cluster-info dump writes each container's log between these, in among its lists.
const logStart, logEnd = "==== START logs for container ", "==== END logs for container "

var errLogCutShort = errors.New("it is cut short in the middle of a container's log")

// withoutLogs drops the logs from the output of kubectl cluster-info dump. It keeps their line ends, so that errors
// give the right line.
type withoutLogs struct {
	in      *bufio.Reader
	midLine bool
	// owed is the number of line ends that are still to be passed on.
	owed    int
	dropped bool
}

func (w *withoutLogs) Read(p []byte) (int, error) {
	for w.owed == 0 {
		next, err := w.in.Peek(len(logStart))
		if len(next) == 0 {
			return 0, err
		}
		if w.midLine || string(next) != logStart {
			return w.readText(p)
		}
		if err := w.dropLog(); err != nil {
			return 0, err
		}
	}
	n := copy(p, bytes.Repeat([]byte("\n"), min(w.owed, len(p))))
	w.owed -= n
	return n, nil
}

// readText stops before each line that could start a log.
func (w *withoutLogs) readText(p []byte) (int, error) {
	text, _ := w.in.Peek(min(len(p), w.in.Buffered()))
	for i := 1; i < len(text); i++ {
		next := bytes.IndexByte(text[i:], '=')
		if next < 0 {
			break
		}
		if i += next; text[i-1] == '\n' {
			text = text[:i]
		}
	}
	if len(text) > 0 {
		w.midLine = text[len(text)-1] != '\n'
	}
	return w.in.Discard(copy(p, text))
}

// dropLog reads up to the mark that names the same container. A log need not end its last line.
func (w *withoutLogs) dropLog() error {
	line, err := w.in.ReadSlice('\n')
	end := append([]byte(logEnd), bytes.TrimSpace(line[len(logStart):])...)
	// tail is the end of a line that is longer than the buffer.
	var tail []byte
	for w.dropped = true; ; {
		if err == nil {
			w.owed++
		}
		tail = append(tail, line[max(0, len(line)-len(end)-2):]...)
		switch tooLong := errors.Is(err, bufio.ErrBufferFull); {
		case tooLong:
			tail = tail[max(0, len(tail)-len(end)-2):]
		case bytes.HasSuffix(bytes.TrimSpace(tail), end):
			return nil
		case errors.Is(err, io.EOF):
			return errLogCutShort
		case err != nil:
			return err
		default:
			tail = tail[:0]
		}
		line, err = w.in.ReadSlice('\n')
	}
}
