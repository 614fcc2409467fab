package cluster

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"clbatch/internal/wait"
)

const (
	pulse       = time.Second      // between heartbeats
	resendAfter = 3 * time.Second  // for a frame that is not acknowledged
	lease       = 15 * time.Second // of silence, which ends a session

	maxInline  = 64 << 10  // a larger frame goes through the object store
	chunk      = 256 << 10 // in pieces of this size
	maxFrame   = 4 << 20
	maxMessage = 1 << 30

	// A message takes on files until it has this many bytes, which leaves room for the rest in one frame.
	fullLoad = maxFrame - chunk
	// perFile is what a file counts for beyond its bytes, in a message and in a cache.
	perFile = 4 << 10
)

// The headers of a frame. One with an object has no checksum, since the object store has its own.
const (
	numberHeader   = "Number"
	objectHeader   = "Object"
	checksumHeader = "Checksum"
)

var (
	errSilent  = fmt.Errorf("nothing was heard for %v", lease)
	errHungUp  = errors.New("the other end has left")
	errDamaged = errors.New("a message was damaged on its way")
)

// link carries gob messages of any size between the two ends of a session, each once
// and in order. It cuts them into frames. Heartbeats are empty frames, so a lease holds only while
// the whole path works. One goroutine may send and one receive.
type link struct {
	ctx     context.Context // ends with the session, and has the reason as its cause
	end     context.CancelCauseFunc
	js      *broker
	store   jetstream.ObjectStore
	session string // the session's id
	out     string // the direction in which this end sends

	encoder *gob.Encoder
	encoded bytes.Buffer
	sending sync.Mutex
	sent    int64
	pace    atomic.Int64 // picoseconds that a byte has lately taken

	decoder   *gob.Decoder
	limit     io.LimitedReader
	frames    chan []byte
	unread    []byte
	lastFrame atomic.Pointer[time.Time] // when the latest frame came
}

func openLink(ctx context.Context, js *broker, session, in, out string) (*link, error) {
	store, err := js.ObjectStore(ctx, streamOf(session))
	if err != nil {
		return nil, err
	}
	consumer, err := js.Consumer(ctx, streamOf(session), in)
	if err != nil {
		return nil, err
	}
	queue, err := consumer.Messages(jetstream.PullMaxMessages(16 * window))
	if err != nil {
		return nil, err
	}
	l := &link{js: js, store: store, session: session, out: out, frames: make(chan []byte)}
	l.ctx, l.end = context.WithCancelCause(ctx)
	l.limit.R = l
	l.encoder, l.decoder = gob.NewEncoder(&l.encoded), gob.NewDecoder(&l.limit)
	l.lastFrame.Store(new(time.Now()))
	context.AfterFunc(l.ctx, queue.Stop)
	go func() { _ = l.fail(l.pull(queue)) }()
	go l.beat()
	return l, nil
}

// fail ends the session, and returns the first reason that was given for that.
func (l *link) fail(err error) error {
	for _, gone := range []error{jetstream.ErrConsumerDeleted, jetstream.ErrNoStreamResponse, nats.ErrNoResponders} {
		if errors.Is(err, gone) {
			err = errHungUp
		}
	}
	l.end(err)
	return context.Cause(l.ctx)
}

// send waits while the other end is behind.
func (l *link) send(message any) error {
	l.encoded.Reset()
	if err := l.encoder.Encode(message); err != nil {
		return l.fail(err)
	}
	for frame := range slices.Chunk(l.encoded.Bytes(), maxFrame) {
		if err := l.sendFrame(frame); err != nil {
			return l.fail(err)
		}
	}
	return nil
}

func (l *link) beat() {
	for wait.Sleep(l.ctx, pulse) {
		if err := l.sendFrame(nil); err != nil {
			_ = l.fail(err)
		}
	}
}

func (l *link) sendFrame(frame []byte) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	l.sent++
	msg := nats.NewMsg(subjectOf(l.session, l.out))
	msg.Header.Set(numberHeader, strconv.FormatInt(l.sent, 10))
	if len(frame) <= maxInline {
		msg.Data = frame
		msg.Header.Set(checksumHeader, checksum(frame))
		return l.publish(msg)
	}
	defer l.learnPace(time.Now(), len(frame))
	// A deleted object leaves a marker, so names come round again.
	name := l.out + strconv.FormatInt(l.sent%(4*window), 10)
	msg.Header.Set(objectHeader, name)
	ctx, cancel := context.WithTimeout(l.ctx, lease)
	defer cancel()
	meta := jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: chunk}}
	if _, err := l.store.Put(ctx, meta, bytes.NewReader(frame)); err != nil {
		return err
	}
	return l.publish(msg)
}

// publish tries until the queue has room and says so. The receiver drops a frame that comes twice.
func (l *link) publish(msg *nats.Msg) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		ctx, cancel := context.WithTimeout(l.ctx, resendAfter)
		_, err := l.js.PublishMsg(ctx, msg)
		cancel()
		if err == nil || errors.Is(err, jetstream.ErrNoStreamResponse) || !wait.Sleep(l.ctx, pause) {
			return err
		}
	}
}

func checksum(data []byte) string { return strconv.FormatUint(uint64(crc32.ChecksumIEEE(data)), 16) }

func (l *link) learnPace(began time.Time, size int) {
	pace := 1000 * int64(time.Since(began)) / int64(size)
	if before := l.pace.Load(); before > 0 {
		pace = before + (pace-before)/8
	}
	l.pace.Store(pace)
}

// timeFor estimates how long that many bytes take up the link.
func (l *link) timeFor(size int64) time.Duration { return time.Duration(size / 1000 * l.pace.Load()) }

func (l *link) pull(queue jetstream.MessagesContext) error {
	for next := int64(1); ; {
		msg, err := queue.Next()
		if err != nil {
			return err
		}
		l.lastFrame.Store(new(time.Now()))
		number, err := strconv.ParseInt(msg.Headers().Get(numberHeader), 10, 64)
		if err != nil || number > next {
			return errDamaged
		}
		if number < next {
			_ = msg.Ack()
			continue
		}
		frame, err := l.unpack(msg)
		if err != nil {
			return err
		}
		next++
		_ = msg.Ack() // if that is lost, the frame comes again
		select {
		case l.frames <- frame:
		case <-l.ctx.Done():
			return l.ctx.Err()
		}
	}
}

func (l *link) unpack(msg jetstream.Msg) ([]byte, error) {
	name := msg.Headers().Get(objectHeader)
	if name == "" {
		if checksum(msg.Data()) != msg.Headers().Get(checksumHeader) {
			return nil, errDamaged
		}
		return msg.Data(), nil
	}
	if err := l.js.downloads.Acquire(l.ctx, 1); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(l.ctx, lease)
	defer cancel()
	context.AfterFunc(ctx, func() { l.js.downloads.Release(1) }) // a read heeds the deadline, but not the end of the session
	object, err := l.store.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	info, err := object.Info()
	if err != nil || info.Size > maxFrame {
		return nil, errDamaged
	}
	// The digest is checked at the end of the object, so it is read to there.
	frame := bytes.NewBuffer(make([]byte, 0, info.Size+bytes.MinRead))
	if n, err := frame.ReadFrom(io.LimitReader(object, int64(info.Size)+1)); err != nil || n != int64(info.Size) {
		return nil, errors.Join(errDamaged, err)
	}
	return frame.Bytes(), l.store.Delete(ctx, name)
}

// receive waits for a message for as long as the lease holds.
func (l *link) receive(message any) error {
	l.limit.N = maxMessage
	if err := l.decoder.Decode(message); err != nil {
		return l.fail(err)
	}
	return context.Cause(l.ctx)
}

// Read gives the decoder the frames' bytes. Time that this end spends elsewhere is not held against the other.
func (l *link) Read(p []byte) (int, error) {
	for len(l.unread) == 0 {
		select {
		case l.unread = <-l.frames:
		case <-l.ctx.Done():
			return 0, l.ctx.Err()
		case <-time.After(lease):
			return 0, errSilent
		}
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}
