package loop

import "sync"

// Memory is what a reconciler remembers of each object between its turns. The
// zero value is empty, and it is safe for concurrent use.
type Memory[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

// Get returns what is remembered under key, or the zero value.
func (m *Memory[K, V]) Get(key K) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key]
}

// Set remembers a value.
func (m *Memory[K, V]) Set(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[K]V{}
	}
	m.values[key] = value
}

// Forget drops a value.
func (m *Memory[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, key)
}

// Clear drops all values.
func (m *Memory[K, V]) Clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values = nil
}

// Each calls visit, which must not use the Memory, for every value.
func (m *Memory[K, V]) Each(visit func(K, V)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, value := range m.values {
		visit(key, value)
	}
}
