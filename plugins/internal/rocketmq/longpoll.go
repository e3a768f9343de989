package rocketmq

// LongPoll is the longest that a Reader which has caught up waits for an answer. A broker looks for
// pulls that it has held long enough only every half of that time.
const LongPoll = longPoll + longPoll/2
