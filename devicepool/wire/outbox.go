package wire

import "sync"

// Outbox gathers one message while the one before is being sent, so that writers never wait, and
// messages are single when things are quiet and large when they are busy.
type Outbox[T any] struct {
	mu      sync.Mutex
	message *T
	wake    chan struct{}
}

// NewOutbox makes an empty outbox.
func NewOutbox[T any]() *Outbox[T] { return &Outbox[T]{wake: make(chan struct{}, 1)} }

// Add changes the message that goes next.
func (o *Outbox[T]) Add(change func(*T)) {
	o.mu.Lock()
	if o.message == nil {
		o.message = new(T)
	}
	change(o.message)
	o.mu.Unlock()
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// Send sends messages until that fails or stop is closed.
func (o *Outbox[T]) Send(stop <-chan struct{}, send func(*T) error) error {
	for {
		select {
		case <-stop:
			return nil
		case <-o.wake:
		}
		o.mu.Lock()
		message := o.message
		o.message = nil
		o.mu.Unlock()
		if message != nil {
			if err := send(message); err != nil {
				return err
			}
		}
	}
}
