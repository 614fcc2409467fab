// Package memo remembers the answers that were asked for lately.
package memo

import "sync"

// generation is how many answers are kept at least. Twice as many may be.
const generation = 1 << 14

// Map is a bounded cache. Its zero value is empty.
type Map[K comparable, V any] struct {
	mu            sync.Mutex
	recent, older map[K]func() V
}

// Get calls find unless the answer is known. Callers that ask at the same time share one call.
func (m *Map[K, V]) Get(key K, find func() V) V { return m.entry(key, find)() }

func (m *Map[K, V]) entry(key K, find func() V) func() V {
	m.mu.Lock()
	defer m.mu.Unlock()
	if once := m.recent[key]; once != nil {
		return once
	}
	once := m.older[key]
	if once == nil {
		once = sync.OnceValue(find)
	}
	if m.recent == nil || len(m.recent) == generation {
		m.older = m.recent
		m.recent = map[K]func() V{}
	}
	m.recent[key] = once
	return once
}

// Forget has the next Get find the answer anew.
func (m *Map[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.recent, key)
	delete(m.older, key)
}
