package parquet

import (
	"bufio"
	"io"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tarn/internal/guard"
)

// output writes a file's frames in order, and then recycles them.
type output struct {
	to      io.Writer
	behind  bool
	started bool
	writing errgroup.Group
	held    atomic.Int64
}

var outputBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// write waits for the frames before. If it does not wait for these, a later call reports their error.
func (o *output) write(frames [][]byte) error {
	if err := o.writing.Wait(); err != nil {
		return err
	}
	if !o.started {
		frames, o.started = append([][]byte{[]byte(magic)}, frames...), true
	}
	for _, frame := range frames {
		o.held.Add(int64(len(frame)))
	}
	o.writing.Go(guard.Func(func() error {
		out, _ := outputBuffers.Get().(*bufio.Writer)
		out.Reset(o.to)
		for _, frame := range frames {
			_, _ = out.Write(frame) // Flush reports the first error
			o.held.Add(-int64(len(frame)))
			recycleFrame(frame)
		}
		err := out.Flush()
		out.Reset(nil)
		outputBuffers.Put(out)
		return err
	}))
	if o.behind {
		return nil
	}
	return o.writing.Wait()
}

// All that is written passes through frames, so the larger ones are reused, in sizes that are multiples of frameStep.
const frameStep = 8 << 10

var spareFrames [32]sync.Pool

func newFrame(size int) []byte {
	steps := (size + frameStep - 1) / frameStep
	if size < 2*frameStep || steps >= len(spareFrames) {
		return make([]byte, 0, size)
	}
	if spare, found := spareFrames[steps].Get().(*[]byte); found {
		return (*spare)[:0]
	}
	return make([]byte, 0, steps*frameStep)
}

func recycleFrame(frame []byte) {
	if steps := cap(frame) / frameStep; steps >= 2 && steps < len(spareFrames) {
		spareFrames[steps].Put(&frame)
	}
}
