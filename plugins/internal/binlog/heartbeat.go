package binlog

// Heartbeat is how often a server that has nothing to send says so.
const Heartbeat = heartbeat

// CaughtUp reports whether the block ends with the server's word that it has no more to send.
func (b Block) CaughtUp() bool {
	const kindAt = 4
	if len(b.events) == 0 {
		return false
	}
	last := b.events[len(b.events)-1]
	return len(last) > kindAt && last[kindAt] == heartbeatEvent
}

// Time is that of the last event, in seconds since 1970.
func (s *Stream) Time() int64 { return s.event.Time }
