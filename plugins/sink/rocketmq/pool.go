package rocketmq

import "nexus/table"

// NeedsOneWorker implements sdk.Spreader.
func (s *sink) NeedsOneWorker(t *table.Table) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.bindings[t]; b != nil && b.keyTable != nil {
		return "one list of queues must serve all the keys"
	}
	return ""
}
