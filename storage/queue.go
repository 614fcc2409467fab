package storage

import "sync"

// queue never makes a sender wait, and hands its one receiver all that has gathered. So batches
// are small and prompt when there is little to do, and grow by themselves under load.
type queue[T any] struct {
	mu      sync.Mutex
	changed sync.Cond
	waiting []T
	closed  bool
}

func newQueue[T any]() *queue[T] {
	q := &queue[T]{}
	q.changed.L = &q.mu
	return q
}

// put reports false if the queue is closed.
func (q *queue[T]) put(values ...T) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	q.waiting = append(q.waiting, values...)
	q.changed.Signal()
	return true
}

// batches yields until the queue is closed and empty.
func (q *queue[T]) batches(yield func([]T) bool) {
	for {
		q.mu.Lock()
		for len(q.waiting) == 0 && !q.closed {
			q.changed.Wait()
		}
		batch := q.waiting
		q.waiting = nil
		q.mu.Unlock()
		if len(batch) == 0 || !yield(batch) {
			return
		}
	}
}

func (q *queue[T]) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Signal()
}
